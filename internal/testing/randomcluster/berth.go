package randomcluster

import (
	"embed"
	"fmt"
	"math/rand/v2"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/scheduler/profile"
)

//go:embed configs
var configs embed.FS

// A Case is a run and the scheduler configuration for it, both chosen by one seed.
type Case struct {
	Run
	ConfigName string
	Config     []byte
	Profiles   []engine.Profile
}

// NewCase returns the seed's case. Most clusters are small, where rules collide often; with large,
// one in a hundred has thousands of nodes.
func NewCase(seed uint64, large bool) (Case, error) {
	random := rand.New(rand.NewPCG(seed, 1))
	c := Case{Run: Run{Seed: seed, Decisions: 120}, ConfigName: "default.yaml"}
	switch size := random.IntN(100); {
	case size == 0 && large:
		c.Nodes = 1000 + random.IntN(3000)
	case size < 15:
		c.Nodes = 60 + random.IntN(140)
	case size < 50:
		c.Nodes = 10 + random.IntN(30)
	default:
		c.Nodes = 1 + random.IntN(9)
	}
	// The tests that hold berth to itself cover every release.
	c.Release = release.All[random.IntN(len(release.All))]
	if c.Devices = seed%3 == 0; c.Devices && seed%4 > 0 {
		c.Release = release.Newest
	}
	files, err := configs.ReadDir("configs")
	if err != nil {
		return c, err
	}
	if seed%2 == 1 {
		c.ConfigName = files[int(seed/2)%len(files)].Name()
	}
	if c.Config, err = configs.ReadFile(path.Join("configs", c.ConfigName)); err != nil {
		return c, err
	}
	config, err := profile.Parse(c.ConfigName, c.Config)
	if err != nil {
		return c, err
	}
	c.Profiles = config.Profiles
	for _, p := range c.Profiles {
		c.Schedulers = append(c.Schedulers, p.SchedulerName)
		c.balancesGPUs = c.balancesGPUs || slices.Contains(p.BalancedResources, gpu)
	}
	return c, nil
}

func (c Case) String() string {
	return fmt.Sprintf("seed %d, %d nodes, %s", c.Seed, c.Nodes, c.ConfigName)
}

// Berth is the engine as a Subject.
type Berth struct {
	Engine *engine.Engine
	pods   map[types.UID]*engine.Pod
}

// NewBerth returns a subject with an empty cluster.
func NewBerth(options engine.Options) *Berth {
	return &Berth{Engine: engine.New(options), pods: map[types.UID]*engine.Pod{}}
}

// Handle returns the engine's record of a pod.
func (b *Berth) Handle(pod *corev1.Pod) *engine.Pod { return b.pods[pod.UID] }

// Set implements Subject.
func (b *Berth) Set(obj Object) {
	switch pod, isPod := obj.(*corev1.Pod); {
	case !isPod:
		b.Engine.Set(obj)
	case b.Handle(pod) == nil:
		b.pods[pod.UID] = b.Engine.AddPod(pod)
	default:
		b.Engine.UpdatePod(b.Handle(pod), pod)
	}
}

// Remove implements Subject.
func (b *Berth) Remove(obj Object) {
	if pod, isPod := obj.(*corev1.Pod); isPod {
		b.Engine.RemovePod(b.Handle(pod))
		delete(b.pods, pod.UID)
	} else {
		b.Engine.Remove(obj)
	}
}

// Decide implements Subject.
func (b *Berth) Decide(pod *corev1.Pod) engine.Decision { return b.Engine.Schedule(b.Handle(pod)) }

// Reserve implements Subject.
func (b *Berth) Reserve(pod *corev1.Pod, node string) Reservation {
	b.Engine.ReserveNode(b.Handle(pod), node)
	claims, err := b.Handle(pod).ClaimBindings()
	if err != nil {
		panic(fmt.Sprintf("pod %s fits on %s, and yet: %v", pod.Name, node, err))
	}
	return Reservation{b.Handle(pod).VolumeBindings(), claims}
}

// Release implements Subject.
func (b *Berth) Release(pod *corev1.Pod, _ string) { b.Engine.Release(b.Handle(pod)) }
