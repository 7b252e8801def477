package engine_test

import (
	"math/rand/v2"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/testing/randomcluster"
)

// upgradedPair runs an engine of one release beside one that is of other releases between its decisions.
type upgradedPair struct {
	t                *testing.T
	c                randomcluster.Case
	random           *rand.Rand
	steady, upgraded *randomcluster.Berth
}

func (p upgradedPair) Set(obj randomcluster.Object) {
	if p.random.IntN(20) == 0 {
		p.upgraded.Engine.SetKubernetes(release.All[p.random.IntN(len(release.All))])
		if pod, isPod := obj.(*corev1.Pod); isPod && p.upgraded.Handle(pod) != nil {
			p.upgraded.Decide(p.upgraded.Handle(pod).Object()) // It fills the caches.
		}
	}
	p.steady.Set(obj)
	p.upgraded.Set(obj)
}

func (p upgradedPair) Remove(obj randomcluster.Object) {
	p.steady.Remove(obj)
	p.upgraded.Remove(obj)
}

func (p upgradedPair) Decide(pod *corev1.Pod) engine.Decision {
	if p.upgraded.Engine.Kubernetes() != p.c.Release {
		p.upgraded.Engine.SetKubernetes(p.c.Release)
	}
	d := p.steady.Decide(pod)
	if got, want, err := describe(p.upgraded.Decide(pod)), describe(d), p.upgraded.Engine.CheckInvariants(); got != want || err != nil {
		p.t.Fatalf("pod %s: got %s, want %s; invariants: %v\n%s; replay: go test ./internal/scheduler/engine -run %s -seed %d -clusters 3",
			pod.Name, got, want, err, p.c, p.t.Name(), p.c.Seed)
	}
	return d
}

func (p upgradedPair) Reserve(pod *corev1.Pod, node string) randomcluster.Reservation {
	p.upgraded.Reserve(pod, node)
	return p.steady.Reserve(pod, node)
}

func (p upgradedPair) Release(pod *corev1.Pod, node string) {
	p.steady.Release(pod, node)
	p.upgraded.Release(pod, node)
}

func TestAnUpgradedEngineDecidesAsANewOne(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+uint64(*clusters/3); seed++ {
		c, err := randomcluster.NewCase(seed, false)
		if err != nil {
			t.Fatal(err)
		}
		options := engine.Options{Release: c.Release, Profiles: c.Profiles}
		c.Play(upgradedPair{t, c, rand.New(rand.NewPCG(seed, 3)), randomcluster.NewBerth(options), randomcluster.NewBerth(options)})
	}
}

func TestADeviceClassProvidesAResourceOnlyFrom136(t *testing.T) {
	const gpu = "example.com/gpu"
	oneGPU := corev1.ResourceList{gpu: resource.MustParse("1")}
	for minor, want := range map[uint]engine.Outcome{35: engine.Unschedulable, 36: engine.Fits} {
		e := engine.New(engine.Options{
			Release: release.Nearest(release.Number{Major: 1, Minor: minor}), Profiles: []engine.Profile{engine.DefaultProfile(corev1.DefaultSchedulerName)},
		})
		e.Set(&resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: "gpus"}, Spec: resourcev1.DeviceClassSpec{ExtendedResourceName: new(gpu)}})
		e.Set(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("1")}}})
		e.Set(&resourcev1.ResourceSlice{Spec: resourcev1.ResourceSliceSpec{
			NodeName: new("a"), Pool: resourcev1.ResourcePool{ResourceSliceCount: 1}, Devices: []resourcev1.Device{{Name: "gpu-0"}},
		}})
		pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: oneGPU}}}}}
		if got := e.Schedule(e.AddPod(pod)).Outcome; got != want {
			t.Errorf("in 1.%d the pod is %v, want %v", minor, got, want)
		}
	}
}
