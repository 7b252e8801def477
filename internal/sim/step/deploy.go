package step

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// An ApplyFunc creates or updates one object, and says which it did.
type ApplyFunc func(Cluster, *manifest.Object) (done string, err error)

// An Each calls apply for some objects, in an order of its choice, and records the results.
// It reports whether none was refused.
type Each func(objects []*manifest.Object, apply ApplyFunc) bool

// Deploy applies manifests, and runs the hooks among them in their phases.
// It returns why that stopped short, beyond what each was told.
func Deploy(cluster Cluster, manifests []*manifest.Object, each Each) error {
	return deploy(cluster, manifests, each, nil)
}

// deploy calls prune, if there is one, once every manifest has been applied.
func deploy(cluster Cluster, manifests []*manifest.Object, each Each, prune func() error) error {
	noteLoad(cluster, manifests)
	hooks, objects := splitHooks(manifests)
	d := deployment{cluster: cluster, each: each, apply: Apply, applyHook: Apply, prune: prune}
	if len(hooks) == 0 {
		d.objects = objects
		return d.run()
	}

	// Nothing says which manifests are of one chart with a hook, but those of its file probably are.
	byFile := map[string][]*manifest.Object{}
	for _, o := range hooks {
		byFile[o.Source.File] = nil
	}
	var surroundings []*manifest.Object
	for _, o := range objects {
		_, besideHook := byFile[o.Source.File]
		if besideHook && o.Kind != kinds.Namespace && o.Kind != kinds.Node {
			byFile[o.Source.File] = append(byFile[o.Source.File], o)
		}
		if kinds.PodSpec(o.Object) != nil || besideHook && slices.Contains(namedByPods, o.Kind) {
			d.objects = append(d.objects, o)
		} else {
			surroundings = append(surroundings, o)
		}
	}
	tools := map[string]tool{}
	for _, o := range hooks {
		file := o.Source.File
		if _, known := tools[file]; !known {
			tools[file] = deployedBy(cluster, choose(len(byFile[file]) > 0, byFile[file], slices.Concat(d.objects, hooks)))
		}
		isHelmHook := o.Object.GetAnnotations()[kube.HelmHookAnnotation] != ""
		d.addHook(o, choose(isHelmHook && tools[file] != argoCD, helm, argoCD), tools[file] != "")
	}
	each(surroundings, Apply)
	return d.run()
}

// namedByPods are the kinds that charts bring for their pods, and that a hook which runs first does not find.
var namedByPods = []*kinds.Kind{kinds.ServiceAccount, kinds.PersistentVolumeClaim, kinds.PriorityClass}

// deployedBy returns the tool of the first of these objects that exists, or "".
func deployedBy(cluster Cluster, objects []*manifest.Object) tool {
	for _, o := range objects {
		if live, exists := find(cluster, o); exists && !isInferred(live) {
			return toolOf(live)
		}
	}
	return ""
}

func anyExists(cluster Cluster, objects []*manifest.Object) bool {
	return deployedBy(cluster, objects) != ""
}

// A deployment is one install, upgrade or sync.
type deployment struct {
	cluster          Cluster
	each             Each
	apply, applyHook ApplyFunc
	prune            func() error // may be nil

	objects []*manifest.Object
	hooks   [phases][]hook
}

const heldByHook = "a hook keeps it from being applied"

func (d *deployment) run() error {
	if err := d.runHooks(d.hooks[before]); err != nil {
		leaveOut(d.cluster, d.objects, heldByHook)
		return err
	}
	rest, apply := d.objects, d.apply
	// A Sync hook comes after the objects of its own wave, and holds back those of later ones.
	for _, h := range inOrder(d.hooks[during]) {
		var now, later []*manifest.Object
		for _, o := range rest {
			if number(o, argoWaveAnnotation) <= h.weight {
				now = append(now, o)
			} else {
				later = append(later, o)
			}
		}
		if rest = later; !d.each(now, apply) {
			return nil
		}
		if err := d.runHooks([]hook{h}); err != nil {
			leaveOut(d.cluster, rest, heldByHook)
			return err
		}
	}
	if !d.each(rest, apply) {
		return nil
	}
	if d.prune != nil {
		if err := d.prune(); err != nil {
			return err
		}
	}
	if len(d.hooks[after]) == 0 {
		return nil
	}
	// Argo CD waits for the workloads, as Helm does with --wait.
	for new(timer).wait(d.cluster) {
	}
	return d.runHooks(d.hooks[after])
}

// leaveOut notes the workloads that are never applied, lest an answer about the cluster be taken to cover them.
func leaveOut(cluster Cluster, objects []*manifest.Object, reason string) {
	for _, o := range objects {
		if kinds.PodSpec(o.Object) != nil {
			cluster.NotJudged(kube.RefOf(o.Object), reason)
		}
	}
}

var inBackground = deleteOptions{options: metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}}

// find returns the object that a manifest is for.
func find(cluster Cluster, o *manifest.Object) (kinds.Object, bool) {
	found, exists := cluster.Get(o.Kind.Name, o.Object.GetNamespace(), o.Object.GetName())
	if !exists {
		return nil, false
	}
	return found.(kinds.Object), true
}

// sorted orders the objects of one kind by namespace and name.
func sorted(list []runtime.Object) []kinds.Object {
	objects := make([]kinds.Object, len(list))
	for i, obj := range list {
		objects[i] = obj.(kinds.Object)
	}
	slices.SortFunc(objects, func(a, b kinds.Object) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return objects
}
