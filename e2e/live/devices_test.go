//go:build linux

package live

import (
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	resourceclient "k8s.io/client-go/kubernetes/typed/resource/v1"
)

const (
	gpuDriver = "gpu.example.com"
	gpus      = "example.com/gpu"
	// The API server has the feature gates of that release on.
	withAllDeviceFeatures = "--kubernetes-version=1.36"
)

// A deviceCluster has a class and a template for one GPU, both named gpu. It fails its test if any device is ever given twice.
type deviceCluster struct {
	*cluster
	claims resourceclient.ResourceClaimInterface
}

func (c *cluster) withDevices() *deviceCluster {
	if !servesDevices {
		c.Skip("this release of Kubernetes has no dynamic resource allocation")
	}
	api := plane.Client.ResourceV1()
	d := &deviceCluster{c, api.ResourceClaims(c.namespace)}
	c.check(api.DeviceClasses().Create(c.ctx, &resourcev1.DeviceClass{ObjectMeta: named("gpu"), Spec: resourcev1.DeviceClassSpec{
		ExtendedResourceName: new(gpus), Selectors: []resourcev1.DeviceSelector{{CEL: &resourcev1.CELDeviceSelector{Expression: `device.driver == "` + gpuDriver + `"`}}},
		Config: []resourcev1.DeviceClassConfiguration{{DeviceConfiguration: resourcev1.DeviceConfiguration{Opaque: &resourcev1.OpaqueDeviceConfiguration{
			Driver: gpuDriver, Parameters: runtime.RawExtension{Raw: []byte(`{"sharing":"none"}`)},
		}}}},
	}}, create))
	c.check(api.ResourceClaimTemplates(c.namespace).Create(c.ctx, &resourcev1.ResourceClaimTemplate{ObjectMeta: named("gpu"), Spec: resourcev1.ResourceClaimTemplateSpec{Spec: oneGPU}}, create))
	changes, err := d.claims.Watch(c.ctx, everything)
	c.must(err)
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		d.wantEachDeviceOnce(changes)
	}()
	c.Cleanup(func() {
		changes.Stop()
		<-watched
		c.must(c.pods.DeleteCollection(c.ctx, immediately, everything))
		for _, claim := range d.allClaims() {
			if _, err := d.claims.Patch(c.ctx, claim.Name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{}); !apierrors.IsNotFound(err) {
				c.must(err)
			}
		}
		c.must(d.claims.DeleteCollection(c.ctx, immediately, everything))
		c.must(api.ResourceSlices().DeleteCollection(c.ctx, immediately, everything))
		c.must(api.DeviceClasses().DeleteCollection(c.ctx, immediately, everything))
	})
	return d
}

var oneGPU = resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{
	{Name: "gpu", Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: "gpu"}},
}}}

// wantEachDeviceOnce goes through every version of every claim, so that it would see even a moment's overlap.
func (d *deviceCluster) wantEachDeviceOnce(changes watch.Interface) {
	held := map[string][]string{}
	for change := range changes.ResultChan() {
		claim, isClaim := change.Object.(*resourcev1.ResourceClaim)
		if !isClaim {
			continue
		}
		if delete(held, claim.Name); change.Type == watch.Deleted {
			continue
		}
		for other, devices := range held {
			if slices.ContainsFunc(devicesOf(claim), func(device string) bool { return slices.Contains(devices, device) }) {
				d.Errorf("%s has %v while %s has %v", claim.Name, devicesOf(claim), other, devices)
			}
		}
		held[claim.Name] = devicesOf(claim)
	}
}

func devicesOf(claim *resourcev1.ResourceClaim) (devices []string) {
	if claim.Status.Allocation != nil {
		for _, r := range claim.Status.Allocation.Devices.Results {
			devices = append(devices, r.Pool+"/"+r.Device)
		}
	}
	return devices
}

func (d *deviceCluster) addGPUs(node string, count int, changes ...func(*resourcev1.Device)) {
	d.Helper()
	slice := &resourcev1.ResourceSlice{ObjectMeta: named(node), Spec: resourcev1.ResourceSliceSpec{
		Driver: gpuDriver, NodeName: &node, Pool: resourcev1.ResourcePool{Name: node, ResourceSliceCount: 1}, Devices: make([]resourcev1.Device, count),
	}}
	for i := range slice.Spec.Devices {
		slice.Spec.Devices[i].Name = fmt.Sprint("gpu-", i)
		for _, change := range changes {
			change(&slice.Spec.Devices[i])
		}
	}
	d.check(plane.Client.ResourceV1().ResourceSlices().Create(d.ctx, slice, create))
}

func (d *deviceCluster) addGPUNode(name string, count int, changes ...func(*resourcev1.Device)) {
	d.addNode(name, "8")
	d.addGPUs(name, count, changes...)
}

func withGPU(p *v1.Pod) {
	p.Spec.ResourceClaims = []v1.PodResourceClaim{{Name: "gpu", ResourceClaimTemplateName: new("gpu")}}
}

func claiming(name string) podChange {
	return func(p *v1.Pod) {
		p.Spec.ResourceClaims = []v1.PodResourceClaim{{Name: "gpu", ResourceClaimName: &name}}
	}
}

func requestingGPU(p *v1.Pod) {
	p.Spec.Containers[0].Resources.Limits = v1.ResourceList{gpus: resource.MustParse("1")}
}

func (d *deviceCluster) addResourceClaim(name string) {
	d.Helper()
	d.check(d.claims.Create(d.ctx, &resourcev1.ResourceClaim{ObjectMeta: named(name), Spec: oneGPU}, create))
}

func (d *deviceCluster) allClaims() []resourcev1.ResourceClaim {
	d.Helper()
	list, err := d.claims.List(d.ctx, everything)
	d.must(err)
	return list.Items
}

func (d *deviceCluster) awaitDevices(name string, want ...string) (claim *resourcev1.ResourceClaim) {
	d.Helper()
	d.eventually(func() (err error) {
		if claim, err = d.claims.Get(d.ctx, name, get); err == nil && !slices.Equal(devicesOf(claim), want) {
			return fmt.Errorf("claim %s has %v, want %v", name, devicesOf(claim), want)
		}
		return err
	})
	return claim
}

// awaitAllInUse waits until so many devices are each with a pod on their node, and no other is allocated.
func (d *deviceCluster) awaitAllInUse(want int) {
	d.Helper()
	d.eventually(func() error {
		nodes, bound, allocated := map[types.UID]string{}, 0, 0
		for _, pod := range d.allPods() {
			if nodes[pod.UID] = pod.Spec.NodeName; pod.Spec.NodeName != "" {
				bound++
			}
		}
		for _, claim := range d.allClaims() {
			for _, device := range devicesOf(&claim) {
				if users := claim.Status.ReservedFor; len(users) != 1 || nodes[users[0].UID] != path.Dir(device) {
					return fmt.Errorf("%s is allocated to %s, for %v", device, claim.Name, users)
				}
				allocated++
			}
		}
		if allocated != want || bound != want {
			return fmt.Errorf("%d devices are allocated and %d pods bound, want %d", allocated, bound, want)
		}
		return nil
	})
}

func isClaimWrite(r *http.Request) bool {
	return r.Method != http.MethodGet && strings.Contains(r.URL.Path, "/resourceclaims")
}

func isAllocation(r *http.Request) bool {
	return isClaimWrite(r) && strings.HasSuffix(r.URL.Path, "/status")
}

// shareAndRunOut has a scheduler share one claim between two pods, and run out of devices for a third. It returns what was written.
func (d *deviceCluster) shareAndRunOut(scheduler string) (written []string) {
	d.addResourceClaim("shared")
	for _, name := range []string{"first", "second"} {
		d.addPod(name, "0", scheduledBy(scheduler), claiming("shared"))
		d.awaitBound(name, "a")
	}
	d.addPod("third", "0", scheduledBy(scheduler), withGPU)
	written = append(written, condition(d.awaitUnschedulable("third", "cannot allocate all claims"), v1.PodScheduled).Message)
	claim := d.awaitDevices("shared", "a/gpu-0")
	for _, user := range claim.Status.ReservedFor {
		written = append(written, fmt.Sprint(user.APIGroup, user.Resource, user.Name, user.UID == d.pod(user.Name).UID))
	}
	// Releases differ in whether they note the time, and in whether a configuration for all requests lists them.
	claim.Status.Allocation.AllocationTimestamp, claim.Status.Allocation.Devices.Config[0].Requests = nil, nil
	written = append(written, fmt.Sprint(claim.Finalizers), claim.Status.Allocation.String())

	d.removePod("first")
	d.removePod("second")
	d.awaitBound("third", "a")
	d.removePod("third")
	d.must(d.claims.Delete(d.ctx, "shared", immediately))
	d.awaitAllInUse(0)
	d.eventually(func() error {
		if _, err := d.claims.Get(d.ctx, "shared", get); !apierrors.IsNotFound(err) {
			return errors.New("the shared claim is still there")
		}
		return nil
	})
	return written
}

// wantDevicesAsKubeScheduler is for a cluster whose node a has room, with both schedulers running.
func (c *cluster) wantDevicesAsKubeScheduler() {
	if !servesDevices {
		return
	}
	d := c.withDevices()
	d.addGPUs("a", 1)
	if diff := cmp.Diff(d.shareAndRunOut(v1.DefaultSchedulerName), d.shareAndRunOut("berth")); diff != "" {
		c.Errorf("what was written for devices differs (-kube-scheduler +berth):\n%s", diff)
	}
}

func TestAPodWithoutItsClaimIsNotTried(t *testing.T) {
	d := newCluster(t).withDevices()
	d.addGPUNode("only", 1)
	b := d.startBerth()
	d.addPod("early", "0", claiming("late"))
	d.addPod("marker", "0")
	d.awaitBound("marker", "only")
	b.awaitQuiet()
	d.wantUntouched("early")
	d.addResourceClaim("late")
	d.awaitBound("early", "only")
}

const deviceNodes, devicesEach, devicePods = 6, 4, 36

// addDeviceBurst has more pods than devices. A third of them ask by an extended resource.
func (d *deviceCluster) addDeviceBurst() {
	for i := range deviceNodes {
		d.addGPUNode(fmt.Sprint("node-", i), devicesEach)
	}
	for i := range devicePods {
		d.addPod(fmt.Sprint("pod-", i), "0", []podChange{withGPU, withGPU, requestingGPU}[i%3])
	}
}

func TestDeviceWritesFail(t *testing.T) {
	d := newCluster(t).withDevices()
	d.addDeviceBurst()
	p := d.startProxy()
	var sent atomic.Int64
	p.inject(func(w http.ResponseWriter, r *http.Request) bool {
		switch {
		case isBinding(r) && slices.Contains([]string{"pod-0", "pod-1", "pod-2"}, podOfBinding(r)):
			return refuse(w, apierrors.NewForbidden(v1.Resource("pods"), "", errors.New("a webhook says no")))
		case !isBinding(r) && !isClaimWrite(r):
			return false
		}
		switch sent.Add(1) % 11 {
		case 0, 1:
			return refuse(w, internalError)
		case 3:
			p.detach(r)()
			return refuse(w, timedOut)
		case 7:
			p.detach(r)()
			panic(http.ErrAbortHandler)
		}
		return false
	})
	b := d.startBerth(p.flag, withAllDeviceFeatures)
	p.awaitCount(isAllocation, 5)
	for i := 3; i < 9; i++ {
		d.removePod(fmt.Sprint("pod-", i))
	}
	d.awaitAllInUse(deviceNodes * devicesEach)
	b.awaitMetric(reservations, 0)
}

func TestAnAllocationInDoubtFreesItsDeviceAndCannotLandLater(t *testing.T) {
	d := newCluster(t).withDevices()
	d.addGPUNode("only", 1)
	d.addResourceClaim("one")
	d.addResourceClaim("two")
	p := d.startProxy()
	var sendLate atomic.Pointer[func()]
	p.inject(func(w http.ResponseWriter, r *http.Request) bool {
		if !isAllocation(r) || path.Base(path.Dir(r.URL.Path)) != "one" {
			return false
		}
		send := p.detach(r)
		sendLate.Store(new(func() { send() }))
		return refuse(w, timedOut)
	})
	d.startBerth(p.flag)
	d.addPod("first", "0", claiming("one"))
	d.awaitPending("first", v1.PodReasonSchedulerError, "add reservation to claim")
	d.removePod("first")
	d.addPod("second", "0", claiming("two"))
	d.awaitBound("second", "only")
	(*sendLate.Load())()
	d.awaitAllInUse(1)
}

func TestKilledBetweenAllocatingAndBinding(t *testing.T) {
	d := newCluster(t).withDevices()
	d.addDeviceBurst()
	p := d.startProxy()
	p.hold(4)
	first := d.startBerth(p.flag, withAllDeviceFeatures)
	p.awaitCount(isBinding, deviceNodes*devicesEach)
	first.kill()
	d.startBerth(withAllDeviceFeatures)
	d.awaitAllInUse(deviceNodes * devicesEach)
}

// With the claims' watch down, nothing but berth's own memory says that the device is taken.
func TestADeviceIsHeldUntilItsClaimIsSeen(t *testing.T) {
	d := newCluster(t).withDevices()
	d.addGPUNode("only", 1)
	d.addResourceClaim("one")
	d.addResourceClaim("two")
	p := d.startProxy()
	var blind atomic.Bool
	blind.Store(true)
	p.inject(func(_ http.ResponseWriter, r *http.Request) bool {
		return blind.Load() && isWatch(r) && strings.HasSuffix(r.URL.Path, "/resourceclaims") && stall(r)
	})
	b := d.startBerth(p.flag)
	d.addPod("first", "0", claiming("one"), func(p *v1.Pod) { p.Finalizers = []string{"example.com/hold"} })
	d.awaitBound("first", "only")
	// Another user keeps the claim controller from freeing the device when the pod goes.
	d.addPod("foreign", "0", claiming("one"), boundTo("only"), scheduledBy("another"))
	d.eventually(func() error {
		if users := d.awaitDevices("one", "only/gpu-0").Status.ReservedFor; len(users) < 2 {
			return fmt.Errorf("the claim is reserved for %v", users)
		}
		return nil
	})
	d.patchPod("first", `{"metadata":{"finalizers":null}}`)
	d.removePod("first")
	b.awaitMetric(`scheduler_cache_size{type="pods"}`, 1)
	d.addPod("second", "0", claiming("two"))
	d.awaitUnschedulable("second", "cannot allocate all claims")

	d.removePod("foreign")
	blind.Store(false)
	p.cutWatches()
	d.awaitBound("second", "only")
}

func TestAClaimOutOfReachIsDeallocated(t *testing.T) {
	d := newCluster(t).withDevices()
	d.addGPUNode("here", 1)
	d.addResourceClaim("stale")
	claim := d.awaitDevices("stale")
	claim.Status.Allocation = &resourcev1.AllocationResult{
		Devices: resourcev1.DeviceAllocationResult{Results: []resourcev1.DeviceRequestAllocationResult{{Request: "gpu", Driver: gpuDriver, Pool: "gone", Device: "gpu-0"}}},
		NodeSelector: &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{{
			MatchFields: []v1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: v1.NodeSelectorOpIn, Values: []string{"gone"}}},
		}}},
	}
	d.check(d.claims.UpdateStatus(d.ctx, claim, metav1.UpdateOptions{}))
	d.startBerth()
	d.addPod("web", "0", claiming("stale"))
	d.awaitBound("web", "here")
	d.awaitDevices("stale", "here/gpu-0")
}

func TestExtendedResourcesComeFromDevicesNodeByNode(t *testing.T) {
	d := newCluster(t).withDevices()
	d.addGPUNode("devices", 1)
	d.addNode("plugin", "8", func(n *v1.Node) { n.Status.Allocatable[gpus] = resource.MustParse("1") })
	d.startBerth(withAllDeviceFeatures)
	for _, node := range []string{"devices", "plugin"} {
		d.addPod(node, "0", requestingGPU, selecting(v1.LabelHostname, node))
		d.awaitBound(node, node)
	}
	if status := d.pod("plugin").Status.ExtendedResourceClaimStatus; status != nil {
		t.Errorf("the pod on the node with a device plugin has %v", status)
	}
	status := d.pod("devices").Status.ExtendedResourceClaimStatus
	d.awaitDevices(status.ResourceClaimName, "devices/gpu-0")
	if want := []v1.ContainerExtendedResourceRequest{{ContainerName: "app", ResourceName: gpus, RequestName: "container-0-request-1"}}; !slices.Equal(status.RequestMappings, want) {
		t.Errorf("the pod's status has %v, want %v", status.RequestMappings, want)
	}
	d.addPod("third", "0", requestingGPU)
	d.awaitUnschedulable("third", "1 Insufficient example.com/gpu, 1 cannot allocate all claims")
}

func TestBindingConditions(t *testing.T) {
	d := newCluster(t).withDevices()
	d.addGPUNode("only", 1, func(device *resourcev1.Device) {
		device.BindingConditions, device.BindingFailureConditions = []string{"Attached"}, []string{"Broken"}
	})
	report := func(condition string) {
		d.eventually(func() error {
			claim := d.awaitDevices("slow", "only/gpu-0")
			claim.Status.Devices = []resourcev1.AllocatedDeviceStatus{{Driver: gpuDriver, Pool: "only", Device: "gpu-0", Conditions: []metav1.Condition{
				{Type: condition, Status: metav1.ConditionTrue, Reason: "Test", LastTransitionTime: metav1.Now()},
			}}}
			_, err := d.claims.UpdateStatus(d.ctx, claim, metav1.UpdateOptions{})
			return err
		})
	}
	d.addResourceClaim("slow")
	d.startBerth(withAllDeviceFeatures, d.configFile("profiles: [{pluginConfig: [{name: DynamicResources, args: {bindingTimeout: 3s}}]}]"))
	d.addPod("waits", "0", claiming("slow"))
	d.awaitEvent("waits", "BindingConditionsPending", "only")
	d.addPod("other", "0")
	d.awaitBound("other", "only")

	d.awaitPending("waits", v1.PodReasonSchedulerError, "device binding timeout")
	d.awaitDevices("slow")
	report("Broken")
	d.awaitPending("waits", v1.PodReasonSchedulerError, "device binding failed")
	d.awaitDevices("slow")
	report("Attached")
	d.awaitBound("waits", "only")
}

func TestNoDeviceIsGivenWhileClaimsAreDenied(t *testing.T) {
	d := newCluster(t).withDevices()
	d.addGPUNode("only", 1)
	p := d.startProxy()
	p.inject(func(w http.ResponseWriter, r *http.Request) bool {
		return strings.HasSuffix(r.URL.Path, "/v1/resourceclaims") && forbid(w)
	})
	d.startBerth(p.flag, withAllDeviceFeatures)
	d.addPod("gpu", "0", requestingGPU)
	d.addPod("web", "0")
	d.awaitBound("web", "only")
	d.awaitPending("gpu", "Unsupported", "lacks the right to list resourceclaims.resource.k8s.io")
}
