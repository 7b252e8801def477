package nodepools

import (
	"cmp"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podresource "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/daemonset"
	"github.com/berth-sched/berth/internal/sim/index"
	"github.com/berth-sched/berth/internal/sim/store"
)

// An offering is a node that a pool could add. Its machine's node has the pool's labels and taints.
type offering struct {
	machine
	pool     *pool
	zone     string
	capacity v1.ResourceList
	countsIn []Pool
	daemons  []*v1.Pod
	// free is what those leave.
	free amounts
	// accelerators counts its extended resources, such as GPUs, which are wasted on a pod that does not need them.
	accelerators int

	// open has the labels whose values Karpenter picks to suit a pod, and variants the offerings with other values than these.
	open     []string
	variants map[string]*offering
}

func (c *Controller) newOffering(p *pool, m machine) *offering {
	o := &offering{machine: m, pool: p, zone: kube.ZoneOf(m.node), capacity: capacityOf(m.node), countsIn: c.poolsOf(m.node), free: amountsOf(m.node.Status.Allocatable)}
	for name := range o.free {
		o.accelerators += index.One(kube.IsExtended(name))
	}
	for _, d := range c.catalog.daemons {
		if desired, _ := daemonset.ShouldRun(&d.pod.Spec, d.affinity, m.node); desired {
			o.daemons = append(o.daemons, d.pod)
			o.free.add(d.requests, -1)
		}
	}
	return o
}

// cheaperFirst orders offerings by price, or where that is not known by size.
func cheaperFirst(a, b *offering) int {
	if a.price != nil && b.price != nil && *a.price != *b.price {
		return cmp.Compare(*a.price, *b.price)
	}
	return smallerFirst(a, b)
}

func smallerFirst(a, b *offering) int {
	return cmp.Or(cmp.Compare(a.free[v1.ResourceCPU], b.free[v1.ResourceCPU]), cmp.Compare(a.free[v1.ResourceMemory], b.free[v1.ResourceMemory]))
}

// A daemon is the pod that a DaemonSet would put on a new node.
type daemon struct {
	pod      *v1.Pod
	affinity nodeaffinity.RequiredNodeAffinity
	requests amounts
}

func (c *Controller) readDaemons() (daemons []daemon) {
	for _, obj := range c.store.List(kinds.DaemonSet, "") {
		set := obj.(*appsv1.DaemonSet)
		if set.DeletionTimestamp != nil {
			continue
		}
		template := store.Copy(&set.Spec.Template)
		template.Spec.Tolerations = daemonset.Tolerations(&template.Spec)
		pod := &v1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: set.Namespace, Name: set.Name, Labels: template.Labels, Annotations: template.Annotations},
			Spec:       *c.Workloads.Webhooks.Mutate(c.store.OwnerOf(set), template),
		}
		// An autoscaler leaves room for a pod even if admission will refuse it.
		if admitted, err := c.store.Admission.Template(pod).Admit(pod.ObjectMeta); err == nil {
			pod = admitted
		}
		daemons = append(daemons, daemon{pod, nodeaffinity.GetRequiredNodeAffinity(pod), requestsOf(pod)})
	}
	return daemons
}

// amounts are resources in thousandths.
type amounts map[v1.ResourceName]float64

// onePod is what each pod takes of the resource pods.
const onePod = 1000

func amountsOf(list v1.ResourceList) amounts {
	all := make(amounts, len(list))
	for name, quantity := range list {
		if !quantity.IsZero() {
			all[name] = kube.Thousandths(quantity)
		}
	}
	return all
}

func requestsOf(pod *v1.Pod) amounts {
	requests := amountsOf(podresource.PodRequests(pod, podresource.PodResourcesOptions{}))
	requests[v1.ResourcePods] = onePod
	return requests
}

func (a amounts) add(b amounts, times float64) {
	for name, amount := range b {
		a[name] += times * amount
	}
}

// lacks returns the resource of which there is the smallest part of what is needed, or "" if there is enough of all.
func (a amounts) lacks(needed amounts) (scarce v1.ResourceName) {
	least := 1.0
	for name, amount := range needed {
		if part := max(a[name], 0) / amount; amount > 0 && (part < least || part == least && name < scarce) {
			scarce, least = name, part
		}
	}
	return scarce
}
