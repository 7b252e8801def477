package conformance

import (
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/berth-sched/berth/conformance/judge"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/prune"
	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/sim/admission"
)

func TestSameObjectsAreStored(t *testing.T) {
	forEachJudge(t, func(t *testing.T, r release.Release, ask judgeFunc) {
		exchanges := createAll(t, r, ask)
		for _, x := range exchanges {
			if err := replay(r, []exchange{x}, coverage{}); err != nil {
				t.Error(err)
			}
		}
		if unproven := withoutProven(apiServerChanges(r), r, exchanges); len(unproven) > 0 {
			t.Errorf("no object depends on %v", unproven)
		}
	})
}

// apiServerChanges returns what the release's row of the table says of how an object is stored.
func apiServerChanges(r release.Release) []release.Behaviour {
	return slices.DeleteFunc(r.Changes(), func(b release.Behaviour) bool {
		return !slices.Contains([]release.Behaviour{release.MergesSpreadKeys, release.LatePodLevelDefaults, release.EmptyResourcesAreBestEffort}, b)
	})
}

func createAll(t *testing.T, r release.Release, ask judgeFunc) (exchanges []exchange) {
	for _, obj := range slices.Concat(objectsWithEveryField(r), podsToComplete(t), podsThatSomeRefuse(t)) {
		request := judge.Request{Verb: judge.Create, Object: encode(t, obj)}
		exchanges = append(exchanges, exchange{request, ask(request)})
	}
	return exchanges
}

func objectsWithEveryField(r release.Release) (objects []kinds.Object) {
	for _, kind := range kinds.All {
		// A ControllerRevision holds only another object's text. The strategies of claims and their templates are made
		// differently in each release, so that one judge cannot call them. Of an autoscaler, berth reads no field that
		// differs between releases.
		if !r.Serves(kind.Name) || kind.Autoscaler || kind == kinds.ResourceClaim || kind == kinds.ResourceClaimTemplate || kind == kinds.ControllerRevision {
			continue
		}
		obj := kind.New()
		setEveryField(reflect.ValueOf(obj).Elem())
		if spec := kinds.PodSpec(obj); spec != nil {
			// A server looks only at the first source of a volume, and drops an image volume with its mounts.
			projected := spec.Volumes[0].Projected
			projected.Sources = oneFieldEach(projected.Sources[0])
			sources := oneFieldEach(spec.Volumes[0].VolumeSource)
			spec.Volumes = nil
			for _, source := range sources {
				spec.Volumes = append(spec.Volumes, corev1.Volume{Name: fmt.Sprint("image-", source.Image != nil), VolumeSource: source})
			}
			spec.Containers[0].VolumeMounts = append(spec.Containers[0].VolumeMounts, corev1.VolumeMount{Name: "image-true"})
			spec.InitContainers = append(spec.InitContainers, corev1.Container{RestartPolicy: new(corev1.ContainerRestartPolicyAlways)})
		}
		objects = append(objects, obj)
	}
	return objects
}

func oneFieldEach[T any](whole T) (parts []T) {
	for field, value := range reflect.ValueOf(whole).Fields() {
		var part T
		reflect.ValueOf(&part).Elem().FieldByIndex(field.Index).Set(value)
		parts = append(parts, part)
	}
	return parts
}

// leftUnset are the fields that berth knowingly treats otherwise than the server.
var leftUnset = []string{
	"TypeMeta", "ObjectMeta", "Status",
	"SchedulingGroup",                             // Such a pod is left unjudged.
	"ConfigSource", "DataSourceRef", "DataSource", // Every release drops them, or some of their values, and placement does not read them.
}

func setEveryField(value reflect.Value) {
	switch value.Addr().Interface().(type) {
	case *resource.Quantity:
		value.Set(reflect.ValueOf(resource.MustParse("2")))
		return
	case *runtime.RawExtension:
		value.Set(reflect.ValueOf(runtime.RawExtension{Raw: []byte(`{"a":"a"}`)}))
		return
	case *intstr.IntOrString:
		value.Set(reflect.ValueOf(intstr.FromInt32(2)))
		return
	}
	switch value.Kind() {
	case reflect.Struct:
		for field, inner := range value.Fields() {
			if field.IsExported() && !slices.Contains(leftUnset, field.Name) {
				setEveryField(inner)
			}
		}
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		setEveryField(value.Elem())
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		setEveryField(value.Index(0))
	case reflect.Map:
		key, element := reflect.New(value.Type().Key()).Elem(), reflect.New(value.Type().Elem()).Elem()
		setEveryField(key)
		setEveryField(element)
		value.Set(reflect.MakeMap(value.Type()))
		value.SetMapIndex(key, element)
	case reflect.String:
		value.SetString("a")
	case reflect.Bool:
		value.SetBool(true)
	default:
		value.SetInt(2)
	}
}

// podsToComplete are valid pods, to which the server adds what the scheduler reads.
func podsToComplete(t *testing.T) (pods []kinds.Object) {
	ownResources := []string{"null", "{}", "{requests: {cpu: 3}}", "{limits: {cpu: 4}}", "{requests: {memory: 3Gi}, limits: {cpu: 4}}", "{limits: {cpu: 4, memory: 4Gi}}"}
	containerResources := []string{
		"{}", "{requests: {cpu: 1, memory: 1Gi}}", "{limits: {cpu: 2, memory: 2Gi}}", "{requests: {memory: 1Gi}, limits: {hugepages-2Mi: 2Mi}}",
	}
	for _, own := range ownResources {
		for _, container := range containerResources {
			pod := &corev1.Pod{}
			must(t, yaml.UnmarshalStrict(fmt.Appendf(nil, `
metadata: {name: web, namespace: default, labels: {app: web, revision: one}}
spec:
  resources: %s
  containers: [{name: web, image: web, resources: %s}]
  topologySpreadConstraints:
    - {topologyKey: zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}, matchLabelKeys: [revision]}`,
				own, container), pod))
			pods = append(pods, pod)
		}
	}
	return pods
}

func podsThatSomeRefuse(t *testing.T) (pods []kinds.Object) {
	const spread = "topologySpreadConstraints: [{topologyKey: zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, matchLabelKeys: [%s], labelSelector: %s}]"
	for _, parts := range [][2]string{
		{fmt.Sprintf(spread, "app", "{matchLabels: {app: web}}"), ""},
		{fmt.Sprintf(spread, "absent", "{matchExpressions: [{key: absent, operator: Exists}]}"), ""},
		{"hostUsers: false, hostNetwork: true", ""},
		{"hostUsers: false, hostPID: true", ""},
		{"hostUsers: false, hostIPC: true", ""},
		{"hostUsers: false", "securityContext: {procMount: Unmasked}"},
		{"hostUsers: true", "securityContext: {procMount: Unmasked}"},
		{"hostnameOverride: other", ""},
		{"os: {name: linux}", "lifecycle: {stopSignal: SIGINT}"},
		{"restartPolicy: Never", "restartPolicy: Always"},
		{"initContainers: [{name: once, image: once, restartPolicy: Never}]", ""},
		{"initContainers: [{name: sidecar, image: sidecar, restartPolicy: Always}]", ""},
		{"resourceClaims: [{name: gpu, resourceClaimName: gpu}]", "resources: {claims: [{name: gpu}]}"},
		{"volumes: [{name: data, image: {reference: model}}]", "volumeMounts: [{name: data, mountPath: /data}]"},
		{"volumes: [{name: data, emptyDir: {}}]", "env: [{name: A, valueFrom: {fileKeyRef: {volumeName: data, path: env, key: A}}}]"},
	} {
		pod := &corev1.Pod{}
		must(t, yaml.UnmarshalStrict(fmt.Appendf(nil,
			"{metadata: {name: web, namespace: default, labels: {app: web}}, spec: {%s, containers: [{name: web, image: web, %s}]}}", parts[0], parts[1]), pod))
		pods = append(pods, pod)
	}
	return pods
}

func (c *comparison) compareCreation(x exchange) {
	decoded, err := runtime.Decode(scheme.Codecs.UniversalDeserializer(), x.Object)
	if c.err = err; err != nil {
		return
	}
	obj := decoded.(kinds.Object)
	if pod, isPod := obj.(*corev1.Pod); isPod && pod.Name != "" {
		c.comparePod(pod, x.Created)
		return
	}
	var unknown []string
	for _, loss := range prune.New(c.release).Prune(obj, nil) {
		if loss.Treatment == release.Unknown {
			unknown = append(unknown, fmt.Sprintf("unknown field %q", loss.Path))
		}
	}
	kind := kinds.Of(obj).Name
	// Go writes an empty status even for a kind that had none.
	theirs := slices.DeleteFunc(slices.Clone(x.Created.Unknown), func(text string) bool { return text == `unknown field "status"` })
	same(c, "unknown fields of a "+kind, slices.Sorted(slices.Values(unknown)), slices.Sorted(slices.Values(theirs)))
	pruned, err := json.Marshal(obj)
	if err != nil {
		c.err = err
		return
	}
	same(c, "fields that a "+kind+" loses", lostFields(x.Object, pruned), lostFields(x.Object, x.Created.Object))
}

func (c *comparison) comparePod(pod *corev1.Pod, created *judge.Created) {
	c.pod = pod.DeepCopy()
	chain := admission.New(c.release, func(string) iter.Seq[runtime.Object] { return slices.Values([]runtime.Object{}) })
	_, refusal := chain.Receive(pod, nil)
	if refusal == nil {
		refusal = chain.Create(pod)
	}
	if refused := created.Invalid != "" || len(created.Unknown) > 0; refused != (refusal != nil) {
		c.disagree("berth says: %v\nthe server says: %s %s", refusal, created.Invalid, created.Unknown)
	}
	var stored corev1.Pod
	if err := json.Unmarshal(created.Object, &stored); err != nil {
		c.err = err
	} else if refusal == nil {
		same(c, "containers", pod.Spec.Containers, stored.Spec.Containers)
		same(c, "pod-level resources", pod.Spec.Resources, stored.Spec.Resources)
		same(c, "class of service", pod.Status.QOSClass, stored.Status.QOSClass)
		same(c, "spread constraints", pod.Spec.TopologySpreadConstraints, stored.Spec.TopologySpreadConstraints)
	}
}

// lostFields returns the paths of the values that are missing afterwards, or have changed.
func lostFields(before, after []byte) []string {
	lost := leavesOf(before)
	kept := leavesOf(after)
	maps.DeleteFunc(lost, func(path, value string) bool { return kept[path] == value })
	return slices.Sorted(maps.Keys(lost))
}

func leavesOf(document []byte) map[string]string {
	leaves := map[string]string{}
	var collect func(path string, text json.RawMessage)
	collect = func(path string, text json.RawMessage) {
		var fields map[string]json.RawMessage
		var items []json.RawMessage
		switch {
		case strings.HasSuffix(path, ".status"): // The server writes its own.
		case strings.HasSuffix(path, ".volumeAttributesClassName") && path != ".spec.volumeAttributesClassName":
			// A server keeps it in a template and drops it from each claim, where berth drops it at once.
		case json.Unmarshal(text, &fields) == nil:
			for name, field := range fields {
				collect(path+"."+name, field)
			}
		case json.Unmarshal(text, &items) == nil:
			for i, item := range items {
				collect(fmt.Sprintf("%s[%d]", path, i), item)
			}
		default:
			leaves[path] = string(text)
		}
	}
	collect("", document)
	return leaves
}
