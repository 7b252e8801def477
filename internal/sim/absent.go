package sim

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// absentOwners are the controllers that a dump refers to and does not hold: it has only nodes and
// pods, or they are an operator's. Each replaces a lost pod by its like, until an object of its
// name is applied and takes over.
type absentOwners struct {
	byName map[kube.Ref]*owner
	// ReplicaSets, by the name of the Deployment that their own names point to.
	sets       map[key][]*owner
	daemonSets []*owner
}

// noteAbsentOwners is called once, when the facts have been stored.
func (c *Cluster) noteAbsentOwners() {
	c.absent = absentOwners{byName: map[kube.Ref]*owner{}, sets: map[key][]*owner{}}
	for _, o := range slices.SortedFunc(maps.Values(c.owners), ownersByBirth) {
		if o.seen {
			continue
		}
		o.size = o.active
		c.absent.byName[o.ref] = o
		if o.onNode != nil {
			c.absent.daemonSets = append(c.absent.daemonSets, o)
		}
		for _, p := range o.sortedPods() {
			if o.keepsPlaces() && p.is(terminating) {
				c.owe(o, p.obj)
				o.size++
			}
		}
		if o.ref.Kind == kinds.ReplicaSet.Name && len(o.pods) > 0 {
			if name, ok := strings.CutSuffix(o.ref.Name, "-"+o.pods[0].obj.Labels[templateHashLabel]); ok {
				k := key{o.ref.Namespace, name}
				c.absent.sets[k] = append(c.absent.sets[k], o)
			}
		}
	}
}

// keepsPlaces reports whether a pod's name or node is its own, so that it must be gone before it is replaced.
func (o *owner) keepsPlaces() bool {
	return o.ref.Kind == kinds.StatefulSet.Name || o.ref.Kind == kinds.DaemonSet.Name
}

func (c *Cluster) owe(o *owner, lost *v1.Pod) {
	if o.ref.Kind != kinds.Node.Name {
		assign(&c.journal, &o.owed, append(o.owed, lost))
		c.dirtyOwners.add(o)
	}
}

// replaceOwed makes the pods that an absent owner owes, as far as it can yet. They have been
// admitted before, and the dump may lack the classes that they name, so they are not admitted again.
func (c *Cluster) replaceOwed(o *owner) {
	if o.seen || len(o.owed) == 0 {
		return
	}
	var later []*v1.Pod
	for _, lost := range o.owed {
		obj := likeOf(lost)
		if o.ref.Kind == kinds.DaemonSet.Name {
			n := c.nodes[targetNode(lost)]
			if n == nil || n.obj == nil {
				continue
			}
			v := coverage{template: &v1.PodTemplateSpec{Spec: obj.Spec}, affinity: nodeaffinity.NewRequiredNodeAffinity(obj.Spec.NodeSelector, nil)}
			if desired, _ := v.suits(n.obj); !desired {
				later = append(later, lost)
				continue
			}
			obj.Spec.Affinity = pinTo(n.name, obj.Spec.Affinity)
		}
		holder := c.pods.get(keyOf(lost))
		if o.keepsPlaces() && holder != nil && !holder.is(finished) || c.futile(o, obj) {
			later = append(later, lost)
			continue
		}
		if o.ref.Kind != kinds.StatefulSet.Name {
			obj.Name = c.freeName(kinds.Pod, obj.Namespace, cmp.Or(obj.GenerateName, o.ref.Name+"-"))
		} else if holder != nil {
			c.removePod(holder)
		}
		obj.UID, obj.CreationTimestamp = c.ids.uid(), c.clock.now()
		c.addPod(obj)
	}
	assign(&c.journal, &o.owed, later)
}

func likeOf(lost *v1.Pod) *v1.Pod {
	obj := &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: lost.Namespace, Name: lost.Name, GenerateName: lost.GenerateName,
			Labels: lost.Labels, Annotations: lost.Annotations, OwnerReferences: lost.OwnerReferences,
		},
		Spec:   lost.Spec,
		Status: v1.PodStatus{Phase: v1.PodPending, QOSClass: lost.Status.QOSClass},
	}
	obj.Spec.NodeName, obj.Spec.EphemeralContainers = "", nil
	return obj
}
