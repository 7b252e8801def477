package randomcluster

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube/release"
)

// Each driver has a class of its own, named by the first label of its name.
const (
	gpuDriver       = "gpu.example.com"
	partitionDriver = "partition.example.com"
	nicDriver       = "nic.example.com"
	fabricDriver    = "fabric.example.com"

	rootAttribute = "resource.kubernetes.io/pcieRoot"
	attached      = "Attached"
	attachFailed  = "AttachFailed"
)

// devices is what a run has published and claimed.
type devices struct {
	slices map[string][]*resourcev1.ResourceSlice // by node, or by zone for the fabric
	claims []*resourcev1.ResourceClaim
	// inFlight are the claims that are reserved but not yet written.
	inFlight []claimInFlight
	// onlyGPUs leaves a node with one pool, and quirky lets pools be incomplete or invalid, and selectors fail.
	onlyGPUs, quirky bool
	partitioned      int
}

// hasAllFeatures reports whether the release keeps the fields for partitions, shares, taints and binding conditions.
// It is also the first to try a node's pools and slices in a fixed order, so before it a request matches only one.
func (g *generator) hasAllFeatures() bool {
	return g.Release.Number().Compare(release.Number{Major: 1, Minor: 36}) >= 0
}

// isNewest is for what the allocator of 1.36 gets wrong.
func (g *generator) isNewest() bool { return g.Release.Number() == release.Newest.Number() }

func (g *generator) hasDevices() bool { return g.devices.slices != nil }

func (g *generator) addDeviceClasses() {
	if !g.Devices || !g.Release.Has(release.DynamicResources) {
		return
	}
	g.devices = devices{slices: map[string][]*resourcev1.ResourceSlice{}, onlyGPUs: g.chance(0.25), quirky: g.chance(0.5)}
	for _, name := range deviceClasses {
		g.set(g.deviceClass(name))
	}
	for _, zone := range zones {
		g.publishFabric(zone)
	}
}

var deviceClasses = []string{"gpu", "partition", "nic", "fabric", "any"}

func (g *generator) deviceClass(name string) *resourcev1.DeviceClass {
	class := &resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: name}}
	if name != "any" {
		class.Spec.Selectors = selectors(fmt.Sprintf("device.driver == %q", name+".example.com"))
	}
	if name == "gpu" && g.Seed%5 > 0 && !g.balancesGPUs {
		class.Spec.ExtendedResourceName = new(string(gpu))
	}
	return class
}

func selectors(expressions ...string) (list []resourcev1.DeviceSelector) {
	for _, e := range expressions {
		list = append(list, resourcev1.DeviceSelector{CEL: &resourcev1.CELDeviceSelector{Expression: e}})
	}
	return list
}

// publish replaces the slices of a node or a zone.
func (g *generator) publish(owner string, published []*resourcev1.ResourceSlice) {
	for _, old := range g.devices.slices[owner] {
		if !slices.ContainsFunc(published, func(s *resourcev1.ResourceSlice) bool { return s.Name == old.Name }) {
			g.subject.Remove(old)
		}
	}
	g.devices.slices[owner] = published
	for _, s := range published {
		g.set(s)
	}
}

// poolOf has a slice for each list of devices.
func poolOf(driver, name string, lists ...[]resourcev1.Device) (pool []*resourcev1.ResourceSlice) {
	for i, devices := range lists {
		pool = append(pool, &resourcev1.ResourceSlice{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("%s-%s-%d", name, driver, i)},
			Spec: resourcev1.ResourceSliceSpec{
				Driver: driver, Devices: devices, Pool: resourcev1.ResourcePool{Name: name, Generation: 2, ResourceSliceCount: int64(len(lists))},
			},
		})
	}
	return pool
}

func (g *generator) publishDevices(node string) {
	if !g.hasDevices() {
		return
	}
	var published []*resourcev1.ResourceSlice
	if g.chance(0.8) {
		published = g.gpuPool(node)
	}
	if !g.devices.onlyGPUs && g.chance(0.6) {
		published = append(published, poolOf(nicDriver, node, numbered(g, "nic", 2, func() resourcev1.Device { return g.nic(node) }))...)
	}
	// The scheduler of 1.36 looks at every pool that has counters on every node.
	if !g.devices.onlyGPUs && g.hasAllFeatures() && g.devices.partitioned < 8 && g.chance(0.5) {
		g.devices.partitioned++
		published = append(published, g.partitionPool(node)...)
	}
	for _, s := range published {
		s.Spec.NodeName = &node
	}
	g.publish(node, published)
}

func numbered(g *generator, prefix string, most int, next func() resourcev1.Device) []resourcev1.Device {
	devices := several(g, most, next)
	for i := range devices {
		devices[i].Name = fmt.Sprint(prefix, "-", i)
	}
	return devices
}

type attributes = map[resourcev1.QualifiedName]resourcev1.DeviceAttribute

func text(value string) resourcev1.DeviceAttribute {
	return resourcev1.DeviceAttribute{StringValue: &value}
}

func (g *generator) gpuPool(node string) []*resourcev1.ResourceSlice {
	model := pick(g, "kestrel", "kestrel", "wren")
	gpus := numbered(g, "gpu", pick(g, 2, 4, 4, 6), func() resourcev1.Device {
		d := resourcev1.Device{
			Attributes: attributes{
				"model": text(pick(g, model, model, model, "owl")), "uuid": text(fmt.Sprint("GPU-", g.next())), "numa": {IntValue: new(int64(g.IntN(2)))},
				"driverVersion": {VersionValue: new(pick(g, "1.9.0", "2.1.0"))}, rootAttribute: text(node + pick(g, "-pci0", "-pci1")),
			},
			Capacity: map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"memory": {Value: quantity(g, "16Gi", "80Gi", "80Gi")}},
		}
		if g.chance(0.8) {
			d.Attributes["cooling"] = text(pick(g, "air", "liquid"))
		}
		if g.hasAllFeatures() && g.chance(0.12) {
			d.Taints = []resourcev1.DeviceTaint{g.deviceTaint()}
		}
		return d
	})
	quirk := g.IntN(20)
	if !g.devices.quirky {
		quirk = -1
	}
	// In 1.34 it is a matter of chance whether the search comes to an invalid pool before it finds its devices in another.
	if quirk == 0 && (g.devices.onlyGPUs || g.Release.Has(release.IncompletePoolsUnused)) {
		gpus = append(gpus, gpus[0])
	}
	pool := poolOf(gpuDriver, node, gpus)
	if half := len(gpus) / 2; g.hasAllFeatures() && half > 0 && g.chance(0.3) {
		pool = poolOf(gpuDriver, node, gpus[half:], gpus[:half])
	}
	switch quirk {
	case 1, 2:
		for _, s := range pool {
			s.Spec.Pool.ResourceSliceCount++
		}
	case 3, 4:
		stale := poolOf(gpuDriver, node, []resourcev1.Device{{Name: "retired", Attributes: gpus[0].Attributes, Capacity: gpus[0].Capacity}})[0]
		stale.Name, stale.Spec.Pool.Generation = node+"-stale", 1
		pool = append(pool, stale)
	}
	return pool
}

func (g *generator) deviceTaint() resourcev1.DeviceTaint {
	return resourcev1.DeviceTaint{
		Key: pick(g, "example.com/unhealthy", "example.com/reserved"), Value: pick(g, "", "lab"),
		Effect: pick(g, resourcev1.DeviceTaintEffectNoSchedule, resourcev1.DeviceTaintEffectNoExecute, resourcev1.DeviceTaintEffectNone),
	}
}

func (g *generator) nic(node string) resourcev1.Device {
	d := resourcev1.Device{Attributes: attributes{rootAttribute: text(node + pick(g, "-pci0", "-pci1"))}}
	if !g.hasAllFeatures() || g.chance(0.2) {
		return d
	}
	bandwidth := resourcev1.DeviceCapacity{Value: quantity(g, "4", "10")}
	one := new(resource.MustParse("1"))
	switch g.IntN(4) {
	case 0:
		bandwidth.RequestPolicy = &resourcev1.CapacityRequestPolicy{Default: one, ValidValues: []resource.Quantity{*one, resource.MustParse("3")}}
	case 1, 2:
		step := quantity(g, "2", "500m")
		bandwidth.RequestPolicy = &resourcev1.CapacityRequestPolicy{Default: one, ValidRange: &resourcev1.CapacityRequestPolicyRange{Min: one, Step: &step}}
	}
	d.AllowMultipleAllocations, d.Capacity = new(true), map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"bandwidth": bandwidth}
	return d
}

// partitionPool offers each board whole, in halves and in quarters.
func (g *generator) partitionPool(node string) []*resourcev1.ResourceSlice {
	var boards []resourcev1.CounterSet
	var partitions []resourcev1.Device
	quarters := func(from, count int) map[string]resourcev1.Counter {
		counters := map[string]resourcev1.Counter{}
		for i := range count {
			counters[fmt.Sprint("quarter-", from+i)] = resourcev1.Counter{Value: resource.MustParse("1")}
		}
		return counters
	}
	for b := range 1 + g.IntN(2) {
		board := fmt.Sprint("board-", b)
		boards = append(boards, resourcev1.CounterSet{Name: board, Counters: quarters(0, 4)})
		for _, size := range []int{4, 2, 1} {
			for from := 0; from < 4; from += size {
				partitions = append(partitions, resourcev1.Device{
					Name:             fmt.Sprintf("%s-%d-%d", board, size, from),
					Attributes:       attributes{"quarters": {IntValue: new(int64(size))}, "board": text(node + board)},
					ConsumesCounters: []resourcev1.DeviceCounterConsumption{{CounterSet: board, Counters: quarters(from, size)}},
				})
			}
		}
	}
	pool := poolOf(partitionDriver, node, nil, partitions)
	pool[0].Spec.SharedCounters = boards
	return pool
}

// publishFabric offers devices that a whole zone, or every node, can reach.
func (g *generator) publishFabric(zone string) {
	if g.devices.onlyGPUs {
		return
	}
	inZone := &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{
		{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{zone}},
	}}}}
	perDevice := g.hasAllFeatures() && g.chance(0.4)
	pool := poolOf(fabricDriver, zone, numbered(g, "link", 6, func() (d resourcev1.Device) {
		if g.hasAllFeatures() && g.chance(0.6) {
			d.BindsToNode, d.BindingConditions, d.BindingFailureConditions = new(g.chance(0.5)), []string{attached}, []string{attachFailed}
		}
		switch choice := g.IntN(3); {
		case !perDevice:
		case choice == 0:
			d.NodeName = new(g.nodeName())
		case choice == 1:
			d.AllNodes = new(true)
		default:
			d.NodeSelector = inZone
		}
		return d
	}))
	switch spec := &pool[0].Spec; {
	case perDevice:
		spec.PerDeviceNodeSelection = new(true)
	case g.hasAllFeatures() && g.chance(0.2):
		spec.AllNodes = new(true)
	default:
		spec.NodeSelector = inZone
	}
	g.publish(zone, pool)
}

func (g *generator) changeDevices() {
	if !g.hasDevices() || len(g.nodes) == 0 {
		return
	}
	switch choice := g.IntN(12); {
	case choice < 3:
		g.publishDevices(pick(g, g.nodes...).Name)
	case choice == 3:
		g.publishFabric(pick(g, zones...))
	case choice == 4:
		g.setOrRemove(g.deviceClass(pick(g, deviceClasses...)))
	case choice < 7 && g.Release.Serves("DeviceTaintRule"):
		g.changeTaintRule()
	default:
		g.changeResourceClaim()
	}
}

func (g *generator) changeTaintRule() {
	rule := &resourcev1.DeviceTaintRule{ObjectMeta: metav1.ObjectMeta{Name: pick(g, "one", "two")}}
	rule.Spec = resourcev1.DeviceTaintRuleSpec{Taint: g.deviceTaint(), DeviceSelector: pick(g, nil,
		&resourcev1.DeviceTaintSelector{Pool: new(g.nodeName())},
		&resourcev1.DeviceTaintSelector{Driver: new(gpuDriver), Device: new("gpu-0")},
		&resourcev1.DeviceTaintSelector{Driver: new(nicDriver)},
	)}
	g.setOrRemove(rule)
}
