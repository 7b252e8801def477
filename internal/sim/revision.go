package sim

import (
	"cmp"
	"encoding/json"
	"hash/fnv"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/admission"
)

const (
	revisionLabel     = appsv1.ControllerRevisionHashLabelKey
	revisionHashLabel = "controller.kubernetes.io/hash"
)

// revisions are the templates that a StatefulSet or a DaemonSet has had, by the label that its
// pods carry: the ControllerRevision's name for the one, and its hash for the other.
type revisions struct {
	latest    string
	templates map[string]*v1.PodTemplateSpec
}

// revisionData is the shape of a ControllerRevision's patch.
type revisionData[T any] struct {
	Spec struct {
		Template T `json:"template"`
	} `json:"spec"`
}

// revisionsOf reads an owner's history, and first records its template there if that is new.
func (c *Cluster) revisionsOf(o *owner) *revisions {
	if o.cache.revisions != nil {
		return o.cache.revisions
	}
	template := kinds.PodTemplate(o.obj)
	r := &revisions{templates: map[string]*v1.PodTemplateSpec{}}
	history := c.historyOf(o)
	var latest *appsv1.ControllerRevision
	var highest int64
	for _, revision := range history {
		highest = revision.Revision
		if stored := decodeRevision(revision); stored != nil {
			r.templates[o.labelOf(revision)] = stored
			if sameTemplate(stored, template) {
				latest = revision
			}
		}
	}
	switch {
	case latest == nil:
		c.trimRevisions(o, history)
		latest = c.addRevision(o, "", highest+1)
	case latest.Revision < highest:
		latest = shallowCopy(latest)
		latest.Revision = highest + 1
		c.put(latest)
	}
	r.latest = o.labelOf(latest)
	r.templates[r.latest] = template
	o.cache.revisions = r
	return r
}

// historyOf returns an owner's ControllerRevisions, oldest first.
func (c *Cluster) historyOf(o *owner) []*appsv1.ControllerRevision {
	var history []*appsv1.ControllerRevision
	for ref := range c.dependents[o.uid] {
		if ref.Kind == kinds.ControllerRevision.Name {
			history = append(history, lookup[*appsv1.ControllerRevision](c, ref.Namespace, ref.Name))
		}
	}
	slices.SortFunc(history, func(a, b *appsv1.ControllerRevision) int {
		return cmp.Or(cmp.Compare(a.Revision, b.Revision), cmp.Compare(a.Name, b.Name))
	})
	return history
}

func (o *owner) labelOf(revision *appsv1.ControllerRevision) string {
	if kinds.Of(o.obj) == kinds.DaemonSet {
		return revision.Labels[revisionLabel]
	}
	return revision.Name
}

// addRevision records the owner's template under a hash, or under the one that Kubernetes would
// give it if that is "".
func (c *Cluster) addRevision(o *owner, hash string, number int64) *appsv1.ControllerRevision {
	const longestPrefix = 223
	template := kinds.PodTemplate(o.obj)
	data := encodeRevision(template)
	prefix := o.ref.Name[:min(len(o.ref.Name), longestPrefix)] + "-"
	isDaemonSet := kinds.Of(o.obj) == kinds.DaemonSet
	for collisions := int32(0); hash == "" || c.Get(kinds.ControllerRevision, o.ref.Namespace, prefix+hash) != nil; collisions++ {
		switch {
		case !isDaemonSet:
			h := fnv.New32()
			h.Write(data)
			h.Write([]byte(strconv.Itoa(int(collisions))))
			hash = encodeHash(h.Sum32())
		case collisions == 0:
			hash = templateHash(template, nil)
		default:
			hash = templateHash(template, &collisions)
		}
	}
	hashLabel := revisionHashLabel
	if isDaemonSet {
		hashLabel = revisionLabel
	}
	revision := &appsv1.ControllerRevision{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: o.ref.Namespace, Name: prefix + hash, UID: c.ids.uid(), CreationTimestamp: c.clock.now(),
			Labels: with(template.Labels, hashLabel, hash), OwnerReferences: []metav1.OwnerReference{*controllerRef(o.obj)},
		},
		Data: runtime.RawExtension{Raw: data}, Revision: number,
	}
	c.put(revision)
	return revision
}

// adoptRevisions takes over the history that a deleted workload of the same kind left behind, so
// that its pods are not replaced.
func (c *Cluster) adoptRevisions(o *owner) {
	for _, revision := range c.orphanRevisions[o.ref.Namespace].sorted(compareKeys) {
		if obj := c.Get(kinds.ControllerRevision, revision.namespace, revision.name); selects(selectorOf(o.obj), obj.GetLabels()) {
			c.adopt(o, obj)
		}
	}
}

func (c *Cluster) trimRevisions(o *owner, history []*appsv1.ControllerRevision) {
	const defaultLimit = 10
	var limit *int32
	switch w := o.obj.(type) {
	case *appsv1.StatefulSet:
		limit = w.Spec.RevisionHistoryLimit
	case *appsv1.DaemonSet:
		limit = w.Spec.RevisionHistoryLimit
	}
	keep := int(ptr.Deref(limit, defaultLimit))
	if keep < 0 || len(history) <= keep {
		return
	}
	inUse := set[string]{o.currentRevision: {}}
	for _, p := range o.pods {
		inUse.include(p.obj.Labels[revisionLabel], true)
	}
	unused := slices.DeleteFunc(history, func(revision *appsv1.ControllerRevision) bool { return inUse.has(o.labelOf(revision)) })
	for _, revision := range unused[:max(len(unused)-keep, 0)] {
		c.remove(revision)
	}
}

// encodeRevision writes a template as the controllers do: a patch that replaces it, with sorted keys.
func encodeRevision(template *v1.PodTemplateSpec) []byte {
	var data revisionData[map[string]any]
	// Neither conversion can fail on an API type.
	data.Spec.Template, _ = runtime.DefaultUnstructuredConverter.ToUnstructured(template)
	data.Spec.Template["$patch"] = "replace"
	raw, _ := json.Marshal(data)
	return raw
}

// decodeRevision returns a revision's template with today's defaults, or nil if it has none.
func decodeRevision(revision *appsv1.ControllerRevision) *v1.PodTemplateSpec {
	var data revisionData[*v1.PodTemplateSpec]
	if err := json.Unmarshal(revision.Data.Raw, &data); err != nil || data.Spec.Template == nil {
		return nil
	}
	holder := &appsv1.DaemonSet{Spec: appsv1.DaemonSetSpec{Template: *data.Spec.Template}}
	admission.Default(holder)
	return &holder.Spec.Template
}
