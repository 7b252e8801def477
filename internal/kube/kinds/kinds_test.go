package kinds

import "testing"

func TestLookupTakesKubectlsSpellings(t *testing.T) {
	for spelling, want := range map[string]*Kind{
		"no": Node, "Nodes": Node, "node": Node, "pods.v1.": Pod,
		"deploy": Deployment, "deployment.apps": Deployment, "deployments.v1.apps": Deployment,
		"pdb": PodDisruptionBudget, "sc": StorageClass, "storageclasses.storage.k8s.io": StorageClass,
		"deployment.batch": nil, "services.serving.knative.dev": nil, "configmap": nil, "": nil,
	} {
		if got := Lookup(spelling); got != want {
			t.Errorf("Lookup(%q) = %v, want %v", spelling, got, want)
		}
	}
}

func TestEveryKindFindsItself(t *testing.T) {
	for _, k := range All {
		obj := k.New()
		if Of(obj) != k || Named(k.Name) != k || Lookup(k.Resource) != k {
			t.Errorf("%s is not found by its object, name and resource", k)
		}
		if got := obj.GetObjectKind().GroupVersionKind(); got != k.GroupVersionKind() {
			t.Errorf("a new %s says that it is %v", k, got)
		}
		// A ReplicationController's template is a pointer, and nil in an empty one.
		if k != ReplicationController && k.IsWorkload() != (PodTemplate(obj) != nil) {
			t.Errorf("%s: IsWorkload and PodTemplate disagree", k)
		}
	}
}
