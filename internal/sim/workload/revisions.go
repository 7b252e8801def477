package workload

import (
	"cmp"
	"encoding/json"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube/defaults"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/index"
	"github.com/berth-sched/berth/internal/sim/store"
)

// A RevisionNaming is how one kind of workload names its ControllerRevisions.
type RevisionNaming struct {
	// Hash hashes a template, which is also given as the revision's data, after so many collisions.
	Hash func(template *v1.PodTemplateSpec, data []byte, collisions int32) string
	// HashLabel is the label of a revision that holds its hash.
	HashLabel string
	// PodLabel returns the value of RevisionLabel on the pods of a revision.
	PodLabel func(*appsv1.ControllerRevision) string
}

// Revisions are the templates that a workload has had, by the RevisionLabel of their pods.
type Revisions struct {
	Latest    string
	Templates map[string]*v1.PodTemplateSpec
}

// revisionData is the shape of a ControllerRevision's patch.
type revisionData[T any] struct {
	Spec struct {
		Template T `json:"template"`
	} `json:"spec"`
}

// Revisions reads an owner's history, and first records its template there if that is new. To make
// room it may delete old revisions, but not one that a pod has, nor the one named by keep.
func (c *Controllers) Revisions(o *store.Owner, keep string) *Revisions {
	if r := c.revisions[o]; r != nil {
		return r
	}
	template, labelOf := o.Spec().Template, c.Of(o).Revisions.PodLabel
	r := &Revisions{Templates: map[string]*v1.PodTemplateSpec{}}
	history := c.History(o)
	var latest *appsv1.ControllerRevision
	var highest int64
	for _, revision := range history {
		highest = revision.Revision
		if stored := DecodeRevision(revision); stored != nil {
			r.Templates[labelOf(revision)] = stored
			if SameTemplate(stored, template) {
				latest = revision
			}
		}
	}
	switch {
	case latest == nil:
		c.trimHistory(o, history, keep)
		latest = c.AddRevision(o, "", highest+1)
	case latest.Revision < highest:
		latest = store.Copy(latest)
		latest.Revision = highest + 1
		c.Store.Put(latest)
	}
	r.Latest = labelOf(latest)
	r.Templates[r.Latest] = template
	c.revisions[o] = r
	return r
}

// History returns an owner's ControllerRevisions, oldest first.
func (c *Controllers) History(o *store.Owner) []*appsv1.ControllerRevision {
	var history []*appsv1.ControllerRevision
	for ref := range c.Store.Dependents(o.UID) {
		if ref.Kind == kinds.ControllerRevision.Name {
			history = append(history, store.Lookup[*appsv1.ControllerRevision](c.Store, ref.Namespace, ref.Name))
		}
	}
	slices.SortFunc(history, func(a, b *appsv1.ControllerRevision) int {
		return cmp.Or(cmp.Compare(a.Revision, b.Revision), cmp.Compare(a.Name, b.Name))
	})
	return history
}

// TemplateOf returns a function that gives the template from which a pod was made, or nil if that is not known.
// The function reads nothing that can change, so it may be called much later, or never.
func (c *Controllers) TemplateOf(p *store.Pod) func() *v1.PodTemplateSpec {
	template := p.Owner.Spec().Template
	if naming := c.Of(p.Owner).Revisions; naming != nil && template != nil {
		for _, revision := range c.History(p.Owner) {
			if naming.PodLabel(revision) == p.Object.Labels[RevisionLabel] {
				return func() *v1.PodTemplateSpec { return DecodeRevision(revision) }
			}
		}
		template = nil
	}
	return func() *v1.PodTemplateSpec { return template }
}

// AddRevision records the owner's template under a hash, or under the one that Kubernetes would
// give it if that is "".
func (c *Controllers) AddRevision(o *store.Owner, hash string, number int64) *appsv1.ControllerRevision {
	const longestPrefix = 223
	s, naming, template := c.Store, c.Of(o).Revisions, o.Spec().Template
	data := encodeRevision(template)
	prefix := o.Ref.Name[:min(len(o.Ref.Name), longestPrefix)] + "-"
	for collisions := int32(0); hash == "" || s.Get(kinds.ControllerRevision, o.Ref.Namespace, prefix+hash) != nil; collisions++ {
		hash = naming.Hash(template, data, collisions)
	}
	revision := &appsv1.ControllerRevision{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: o.Ref.Namespace, Name: prefix + hash, UID: s.IDs.UID(), CreationTimestamp: s.Now(),
			Labels: store.With(template.Labels, naming.HashLabel, hash), OwnerReferences: []metav1.OwnerReference{store.ControllerRef(o.Object)},
		},
		Data: runtime.RawExtension{Raw: data}, Revision: number,
	}
	s.Put(revision)
	return revision
}

func (c *Controllers) trimHistory(o *store.Owner, history []*appsv1.ControllerRevision, keep string) {
	const defaultLimit = 10
	limit := int(ptr.Deref(o.Spec().RevisionHistoryLimit, defaultLimit))
	if limit < 0 || len(history) <= limit {
		return
	}
	inUse, labelOf := index.Set[string]{keep: {}}, c.Of(o).Revisions.PodLabel
	for _, p := range o.Pods {
		inUse.Include(p.Object.Labels[RevisionLabel], true)
	}
	unused := slices.DeleteFunc(history, func(revision *appsv1.ControllerRevision) bool { return inUse.Has(labelOf(revision)) })
	for _, revision := range unused[:max(len(unused)-limit, 0)] {
		c.Store.Remove(revision)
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

// DecodeRevision returns a revision's template with today's defaults, or nil if it has none.
func DecodeRevision(revision *appsv1.ControllerRevision) *v1.PodTemplateSpec {
	var data revisionData[*v1.PodTemplateSpec]
	if err := json.Unmarshal(revision.Data.Raw, &data); err != nil || data.Spec.Template == nil {
		return nil
	}
	holder := &appsv1.DaemonSet{Spec: appsv1.DaemonSetSpec{Template: *data.Spec.Template}}
	defaults.Set(holder)
	return &holder.Spec.Template
}
