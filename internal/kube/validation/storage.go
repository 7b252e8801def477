package validation

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

func (c *checker) accessModes(modes []v1.PersistentVolumeAccessMode, path *fieldPath) {
	c.require(len(modes) > 0, path, "at least 1 access mode is required")
	for _, mode := range modes {
		oneOf(c, mode, path, v1.ReadOnlyMany, v1.ReadWriteMany, v1.ReadWriteOnce, v1.ReadWriteOncePod)
	}
	if slices.Contains(modes, v1.ReadWriteOncePod) && sets.New(modes...).Len() > 1 {
		c.forbidden(path, "may not use ReadWriteOncePod with other access modes")
	}
}

func (c *checker) storageSize(list v1.ResourceList, path *fieldPath) {
	path = path.Key(string(v1.ResourceStorage))
	if size, ok := list[v1.ResourceStorage]; c.require(ok, path, "") && size.Sign() <= 0 {
		c.invalid(path, size.String(), "must be greater than zero")
	}
}

func (c *checker) claimSpec(spec *v1.PersistentVolumeClaimSpec, path *fieldPath) {
	c.accessModes(spec.AccessModes, path.Child("accessModes"))
	c.selector(spec.Selector, path.Child("selector"))
	c.storageSize(spec.Resources.Requests, path.Child("resources", "requests"))
	optionalOneOf(c, spec.VolumeMode, path.Child("volumeMode"), v1.PersistentVolumeBlock, v1.PersistentVolumeFilesystem)
	if spec.StorageClassName != nil {
		c.optionalFormat(*spec.StorageClassName, checkDNSSubdomain, path.Child("storageClassName"))
	}
}

func (c *checker) persistentVolume(spec *v1.PersistentVolumeSpec) {
	c.accessModes(spec.AccessModes, specPath.Child("accessModes"))
	c.storageSize(spec.Capacity, specPath.Child("capacity"))
	for _, name := range keys(spec.Capacity) {
		oneOf(c, name, specPath.Child("capacity"), v1.ResourceStorage)
	}
	oneOf(c, spec.PersistentVolumeReclaimPolicy, specPath.Child("persistentVolumeReclaimPolicy"),
		v1.PersistentVolumeReclaimDelete, v1.PersistentVolumeReclaimRecycle, v1.PersistentVolumeReclaimRetain)
	optionalOneOf(c, spec.VolumeMode, specPath.Child("volumeMode"), v1.PersistentVolumeBlock, v1.PersistentVolumeFilesystem)
	c.optionalFormat(spec.StorageClassName, checkDNSSubdomain, specPath.Child("storageClassName"))
	c.oneSource(spec.PersistentVolumeSource, specPath)
	if spec.CSI != nil {
		c.driverName(spec.CSI.Driver, specPath.Child("csi", "driver"))
		c.require(spec.CSI.VolumeHandle != "", specPath.Child("csi", "volumeHandle"), "")
	}
	path := specPath.Child("nodeAffinity")
	if spec.NodeAffinity == nil {
		c.require(spec.Local == nil, path, "Local volume requires node affinity")
	} else if c.require(spec.NodeAffinity.Required != nil, path.Child("required"), "must specify required node constraints") {
		c.nodeSelector(spec.NodeAffinity.Required, path.Child("required"))
	}
}

func (c *checker) storageClass(class *storagev1.StorageClass) {
	c.requiredFormat(strings.ToLower(class.Provisioner), checkLabelKey, root.Child("provisioner"))
	if policy := class.ReclaimPolicy; policy != nil && *policy != "" {
		oneOf(c, *policy, root.Child("reclaimPolicy"), v1.PersistentVolumeReclaimDelete, v1.PersistentVolumeReclaimRetain)
	}
	optionalOneOf(c, class.VolumeBindingMode, root.Child("volumeBindingMode"), storagev1.VolumeBindingImmediate, storagev1.VolumeBindingWaitForFirstConsumer)
	terms := sets.New[string]()
	for i, term := range class.AllowedTopologies {
		path := root.Child("allowedTopologies").Index(i).Child("matchLabelExpressions")
		c.require(len(term.MatchLabelExpressions) > 0, path, "")
		var parts []string
		seenKeys := sets.New[string]()
		for j, requirement := range term.MatchLabelExpressions {
			at, values := path.Index(j), sets.New[string]()
			c.format(requirement.Key, checkLabelKey, at.Child("key"))
			c.unique(seenKeys, requirement.Key, at.Child("key"))
			c.require(len(requirement.Values) > 0, at.Child("values"), "")
			for k, value := range requirement.Values {
				c.unique(values, value, at.Child("values").Index(k))
			}
			parts = append(parts, requirement.Key+" in ("+strings.Join(sets.List(values), ",")+")")
		}
		slices.Sort(parts)
		c.unique(terms, strings.Join(parts, ","), path)
	}
}

func (c *checker) csiNode(spec *storagev1.CSINodeSpec) {
	names := sets.New[string]()
	for i, driver := range spec.Drivers {
		path := specPath.Child("drivers").Index(i)
		c.driverName(driver.Name, path.Child("name"))
		c.unique(names, driver.Name, path.Child("name"))
		c.require(driver.NodeID != "", path.Child("nodeID"), "")
		if driver.Allocatable != nil {
			c.nonNegative(driver.Allocatable.Count, path.Child("allocatable", "count"))
		}
		topologyKeys := sets.New[string]()
		for j, key := range driver.TopologyKeys {
			c.format(key, checkLabelKey, path.Child("topologyKeys").Index(j))
			c.unique(topologyKeys, key, path.Child("topologyKeys").Index(j))
		}
	}
}

func (c *checker) storageCapacity(capacity *storagev1.CSIStorageCapacity) {
	c.selector(capacity.NodeTopology, root.Child("nodeTopology"))
	c.requiredFormat(capacity.StorageClassName, checkDNSSubdomain, root.Child("storageClassName"))
	if capacity.Capacity != nil {
		c.quantity(v1.ResourceStorage, *capacity.Capacity, root.Child("capacity"))
	}
}
