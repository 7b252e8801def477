package nodetype

import (
	"cmp"
	"iter"
	"math"
	"slices"

	storagev1 "k8s.io/api/storage/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

// UsualDrivers returns the storage drivers of a machine that the cluster has none of, from its CSINodes: each driver that
// some node has, with the lowest limit of volumes. A node with no CSINode would take any number. It is nil if there is no driver.
func UsualDrivers(csiNodes iter.Seq[kinds.Object]) *storagev1.CSINode {
	limit := func(driver storagev1.CSINodeDriver) int32 {
		if driver.Allocatable == nil || driver.Allocatable.Count == nil {
			return math.MaxInt32
		}
		return *driver.Allocatable.Count
	}
	var drivers []storagev1.CSINodeDriver
	for obj := range csiNodes {
		for _, driver := range obj.(*storagev1.CSINode).Spec.Drivers {
			i, found := slices.BinarySearchFunc(drivers, driver.Name, func(d storagev1.CSINodeDriver, name string) int { return cmp.Compare(d.Name, name) })
			if !found {
				drivers = slices.Insert(drivers, i, driver)
			} else if limit(driver) < limit(drivers[i]) {
				drivers[i] = driver
			}
		}
	}
	if len(drivers) == 0 {
		return nil
	}
	return &storagev1.CSINode{Spec: storagev1.CSINodeSpec{Drivers: drivers}}
}
