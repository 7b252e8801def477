package step

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

const (
	helmWeightAnnotation       = "helm.sh/hook-weight"
	helmDeletePolicyAnnotation = "helm.sh/hook-delete-policy"
	argoWaveAnnotation         = "argocd.argoproj.io/sync-wave"
	argoDeletePolicyAnnotation = "argocd.argoproj.io/hook-delete-policy"
)

// A phase is when a hook runs, in relation to the other manifests.
type phase int

const (
	before phase = iota
	during
	after
	phases
)

// The phase of each event on an install, an upgrade and a sync. The hooks of other events, such as tests, do not run.
var (
	installEvents = map[string]phase{"pre-install": before, "post-install": after}
	upgradeEvents = map[string]phase{"pre-upgrade": before, "post-upgrade": after}
	syncEvents    = map[string]phase{
		"presync": before, "sync": during, "postsync": after,
		"pre-install": before, "post-install": after, "pre-upgrade": before, "post-upgrade": after,
	}
)

// A hook is a manifest that is created, and waited for, at one event.
type hook struct {
	*manifest.Object
	tool                            tool
	event                           string // as it was written
	phase                           phase
	weight                          int
	deleteBefore, deleteWhenSuccess bool
}

func splitHooks(manifests []*manifest.Object) (hooks, others []*manifest.Object) {
	for _, o := range manifests {
		if kube.IsHook(o.Object.GetAnnotations()) {
			hooks = append(hooks, o)
		} else {
			others = append(others, o)
		}
	}
	return hooks, others
}

// addHook reads a hook as a tool does. Argo CD falls back on Helm's annotations, and knows no install from an upgrade.
func (d *deployment) addHook(o *manifest.Object, t tool, upgrade bool) {
	annotations := o.Object.GetAnnotations()
	h := hook{Object: o, tool: t, weight: number(o, helmWeightAnnotation)}
	events, policies := annotations[kube.HelmHookAnnotation], words(annotations[helmDeletePolicyAnnotation])
	phaseOf := choose(upgrade, upgradeEvents, installEvents)
	if t == argoCD {
		events, phaseOf = cmp.Or(annotations[kube.ArgoHookAnnotation], events), syncEvents
		policies = append(policies, words(annotations[argoDeletePolicyAnnotation])...)
		if annotations[argoWaveAnnotation] != "" {
			h.weight = number(o, argoWaveAnnotation)
		}
	}
	has := func(spellings ...string) bool {
		return slices.ContainsFunc(policies, func(policy string) bool { return slices.Contains(spellings, strings.ToLower(policy)) })
	}
	h.deleteBefore = len(policies) == 0 || has("before-hook-creation", "beforehookcreation")
	h.deleteWhenSuccess = has("hook-succeeded", "hooksucceeded")
	var added [phases]bool
	for _, event := range words(events) {
		if p, runs := phaseOf[strings.ToLower(event)]; runs && !added[p] {
			h.event, h.phase, added[p] = event, p, true
			d.hooks[p] = append(d.hooks[p], h)
		}
	}
	if added[before] && !upgrade && len(o.Configs) > 0 {
		d.cluster.NotJudged(kube.RefOf(o.Object), fmt.Sprintf(
			"it needs %s, which is created only after this hook; unless the cluster has that already, the hook never starts", o.Configs[0]))
	}
}

func words(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

// number reads a weight or a wave. The tools take what is not a number for 0.
func number(o *manifest.Object, annotation string) int {
	n, _ := strconv.Atoi(o.Object.GetAnnotations()[annotation])
	return n
}

// inOrder sorts hooks by weight. Within one, Helm goes by name and then by kind, and Argo CD the other way round.
func inOrder(hooks []hook) []hook {
	byHelm := !slices.ContainsFunc(hooks, func(h hook) bool { return h.tool != helm })
	return slices.SortedStableFunc(slices.Values(hooks), func(a, b hook) int {
		byName := cmp.Compare(a.Object.Object.GetName(), b.Object.Object.GetName())
		byKind := cmp.Compare(slices.Index(kinds.All, a.Kind), slices.Index(kinds.All, b.Kind))
		return cmp.Or(cmp.Compare(a.weight, b.weight), choose(byHelm, byName, 0), byKind, byName)
	})
}

// runHooks runs the hooks of one phase in turn. One that does not end is left as it is while the tool
// waits for it, so that the plan shows why.
func (d *deployment) runHooks(hooks []hook) error {
	s := session{Cluster: d.cluster}
	var succeeded []kinds.Object
	for _, h := range inOrder(hooks) {
		obj, err := d.start(h)
		if err == nil {
			err = d.await(obj)
		}
		if err != nil {
			return fmt.Errorf("the %s hook %s %w%s", h.event, h, err, choose(h.phase == after, "", ", so what comes after it is not applied"))
		}
		if job, ok := obj.(*batchv1.Job); h.deleteWhenSuccess || ok && job.Spec.TTLSecondsAfterFinished != nil {
			succeeded = append(succeeded, obj)
		}
	}
	for _, obj := range slices.Backward(succeeded) {
		if err := inBackground.remove(&s, obj); err != nil {
			return err
		}
	}
	return nil
}

// start creates a hook's object, and returns it.
func (d *deployment) start(h hook) (kinds.Object, error) {
	s := session{Cluster: d.cluster}
	switch live, exists := find(d.cluster, h.Object); {
	case !exists || isInferred(live):
	case h.deleteBefore:
		if err := inBackground.remove(&s, live); err != nil {
			return nil, fmt.Errorf("cannot replace the last one: %w", err)
		}
		if len(s.awaitDeletion([]kinds.Object{live}, new(timer))) > 0 {
			return nil, errors.New("cannot replace the last one, which stays Terminating")
		}
	case h.tool == helm:
		d.cluster.Warn("hook exists", h.String(), fmt.Sprintf(
			"hook %s exists, and its delete policy lacks before-hook-creation: Helm 4 does not run it again, and Helm 3 fails", h))
	}
	// The name of a hook with a generateName is known only once it has been created.
	created := &creationWatch{Cluster: d.cluster}
	if !d.each([]*manifest.Object{h.Object}, func(_ Cluster, o *manifest.Object) (string, error) { return d.applyHook(created, o) }) {
		return nil, errors.New("is refused")
	}
	if created.last != nil {
		return created.last, nil
	}
	live, _ := find(d.cluster, h.Object)
	return live, nil
}

// A creationWatch is a Cluster that remembers what it created last.
type creationWatch struct {
	Cluster
	last kinds.Object
}

func (w *creationWatch) Create(obj runtime.Object) error {
	w.last = obj.(kinds.Object)
	return w.Cluster.Create(obj)
}

// A HookWaitsError is a hook whose pods do not start.
type HookWaitsError struct{ Hook kube.Ref }

func (*HookWaitsError) Error() string { return "does not run" }

// await lets a Job or a pod run to its end. Other kinds are ready once they exist.
func (d *deployment) await(hook kinds.Object) error {
	s := session{Cluster: d.cluster}
	for waiting := true; ; waiting = new(timer).wait(s) {
		obj, exists := s.current(hook)
		if !exists {
			return errors.New("is deleted before it ends")
		}
		if ended, err := resultOf(obj); ended {
			return err
		}
		if s.Complete(obj) {
			return nil
		}
		if !waiting {
			return &HookWaitsError{kube.RefOf(hook)}
		}
	}
}

func resultOf(obj kinds.Object) (ended bool, err error) {
	switch obj := obj.(type) {
	case *v1.Pod:
		if obj.Status.Phase == v1.PodFailed {
			return true, errors.New("has failed")
		}
		return kube.IsFinished(obj), nil
	case *batchv1.Job:
		end := kube.JobEnd(obj)
		if end == batchv1.JobFailed {
			return true, errors.New("has failed")
		}
		return end == batchv1.JobComplete, nil
	}
	return true, nil
}
