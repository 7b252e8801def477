package sim

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/admission"
)

// A mould makes the pods of one template, which share its maps and slices.
type mould struct {
	meta      metav1.ObjectMeta
	admission *admission.Template
}

// mouldFor returns the mould of one revision of an owner. The template is asked for only once.
func (c *Cluster) mouldFor(o *owner, revision string, template func() *v1.PodTemplateSpec) *mould {
	if m := o.cache.moulds[revision]; m != nil {
		return m
	}
	t := template()
	m := &mould{meta: metav1.ObjectMeta{
		Namespace: o.ref.Namespace, GenerateName: o.ref.Name + "-",
		Labels: t.Labels, Annotations: t.Annotations, Finalizers: t.Finalizers,
		OwnerReferences: []metav1.OwnerReference{*controllerRef(o.obj)},
	}}
	m.admission = c.admission.Template(&v1.Pod{ObjectMeta: m.meta, Spec: t.Spec})
	if o.cache.moulds == nil {
		o.cache.moulds = map[string]*mould{}
	}
	o.cache.moulds[revision] = m
	return m
}

// plainMould is the mould of a workload whose pods are its template and nothing more.
func (c *Cluster) plainMould(o *owner) *mould {
	return c.mouldFor(o, "", func() *v1.PodTemplateSpec { return kinds.PodTemplate(o.obj) })
}

// cast returns a new pod for the caller to finish and store, or nil if there is to be none. The
// metadata is the mould's, with whatever sets this pod apart.
func (c *Cluster) cast(o *owner, m *mould, meta metav1.ObjectMeta) *v1.Pod {
	if c.err != nil {
		return nil
	}
	ids := c.ids
	if meta.Name == "" {
		meta.Name = c.freeName(kinds.Pod, meta.Namespace, meta.GenerateName)
	}
	meta.UID, meta.CreationTimestamp = c.ids.uid(), c.clock.now()
	obj, err := m.admission.Admit(meta)
	if err != nil {
		assignKey(&c.journal, c.refused, o, err)
	}
	if err != nil || c.futile(o, obj) {
		c.ids = ids // How often an owner tries must not show in later names.
		return nil
	}
	return obj
}

// rejections remembers what the kubelets have turned down of an owner's pods.
type rejections struct {
	last  *pod
	step  int
	count int // during that step
}

func (r rejections) add(p *pod, step int) rejections {
	if r.step != step {
		r.count = 0
	}
	return rejections{p, step, r.count + 1}
}

// futile reports whether making a pod like obj would only continue a loop of rejections and
// replacements, and if so halts the owner until a node or its pods change.
func (c *Cluster) futile(o *owner, obj *v1.Pod) bool {
	// A pod that goes through the scheduler might land on a better node next time.
	const chances = 5
	last := o.rejections.last
	if last == nil || last.obj == nil || last.node.obj == nil {
		return false
	}
	pinned := obj.Spec.NodeName == last.node.name && kube.PodCondition(last.obj, v1.PodScheduled) == nil
	if !pinned && (o.rejections.step != c.history.step || o.rejections.count < chances*max(replicasOf(o.obj), o.all-o.finished, 1)) {
		return false
	}
	if _, rejection := c.veto(obj, last.node); rejection == nil {
		return false
	}
	assignKey(&c.journal, c.halted, o, last)
	return true
}

// recallRejections lets the loop of a saved plan, read back, stay where it was halted.
func (o *owner) recallRejections() {
	failed := slices.DeleteFunc(slices.Clone(o.pods), func(p *pod) bool {
		return p.node == nil || p.obj.Status.Phase != v1.PodFailed || !isRejection(p.obj.Status.Message)
	})
	if len(failed) > 0 {
		o.rejections = rejections{last: slices.MaxFunc(failed, byBirth), count: len(failed)}
	}
}

func isRejection(message string) bool { return strings.HasPrefix(message, "Pod was rejected") }
