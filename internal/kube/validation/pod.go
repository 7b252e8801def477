package validation

import (
	"fmt"
	"iter"
	"math"
	"reflect"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/sets"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// containersAt yields each container with its path.
func containersAt(spec *v1.PodSpec, path *fieldPath) iter.Seq2[*fieldPath, *v1.Container] {
	return func(yield func(*fieldPath, *v1.Container) bool) {
		for i := range spec.Containers {
			if !yield(path.Child("containers").Index(i), &spec.Containers[i]) {
				return
			}
		}
		for i := range spec.InitContainers {
			if !yield(path.Child("initContainers").Index(i), &spec.InitContainers[i]) {
				return
			}
		}
	}
}

func validateNewPod(pod *v1.Pod) field.ErrorList {
	var c checker
	if len(pod.Spec.EphemeralContainers) > 0 {
		c.forbidden(specPath.Child("ephemeralContainers"), "cannot be set on create")
	}
	if pod.Spec.NodeName != "" && len(pod.Spec.SchedulingGates) > 0 {
		c.forbidden(specPath.Child("nodeName"), "cannot be set until all schedulingGates have been cleared")
	}
	for path, container := range containersAt(&pod.Spec, specPath) {
		if container.Image != strings.TrimSpace(container.Image) {
			c.invalid(path.Child("image"), container.Image, "must not have leading or trailing whitespace")
		}
	}
	return c.errs
}

func (c *checker) podSpec(spec *v1.PodSpec, path *fieldPath) {
	volumes := c.volumes(spec.Volumes, path.Child("volumes"))
	c.require(len(spec.Containers) > 0, path.Child("containers"), "")
	names := sets.New[string]()
	for at, container := range containersAt(spec, path) {
		c.requiredFormat(container.Name, checkDNSLabel, at.Child("name"))
		c.unique(names, container.Name, at.Child("name"))
		c.container(container, volumes, at)
		c.ports(container.Ports, at.Child("ports"))
	}
	c.uniqueHostPorts(spec, path)
	if spec.HostNetwork {
		c.hostNetworkPorts(spec.Containers, path.Child("containers"))
	}
	c.podResources(spec, path)
	c.placement(spec, path)
	c.resourceClaims(spec, path)

	oneOf(c, spec.RestartPolicy, path.Child("restartPolicy"), v1.RestartPolicyAlways, v1.RestartPolicyOnFailure, v1.RestartPolicyNever)
	c.optionalFormat(spec.Hostname, checkDNSLabel, path.Child("hostname"))
	c.optionalFormat(spec.Subdomain, checkDNSLabel, path.Child("subdomain"))
	if seconds := spec.ActiveDeadlineSeconds; seconds != nil && (*seconds < 1 || *seconds > math.MaxInt32) {
		c.invalid(path.Child("activeDeadlineSeconds"), *seconds, utilvalidation.InclusiveRangeError(1, math.MaxInt32))
	}
	if spec.OS != nil {
		requiredOneOf(c, spec.OS.Name, path.Child("os", "name"), v1.Linux, v1.Windows)
	}
}

func (c *checker) container(container *v1.Container, volumes sets.Set[string], path *fieldPath) {
	c.require(container.Image != "", path.Child("image"), "")
	optionalOneOf(c, container.RestartPolicy, path.Child("restartPolicy"),
		v1.ContainerRestartPolicyAlways, v1.ContainerRestartPolicyNever, v1.ContainerRestartPolicyOnFailure)
	c.requirements(&container.Resources, checkContainerResourceName, path.Child("resources"))
	for i, variable := range container.Env {
		if variable.Value != "" && variable.ValueFrom != nil {
			c.invalid(path.Child("env").Index(i).Child("valueFrom"), "", "may not be specified when `value` is not empty")
		}
	}
	mountPaths := sets.New[string]()
	for i, mount := range container.VolumeMounts {
		c.unique(mountPaths, mount.MountPath, path.Child("volumeMounts").Index(i).Child("mountPath"))
		if at := path.Child("volumeMounts").Index(i).Child("name"); c.require(mount.Name != "", at, "") && !volumes.Has(mount.Name) {
			c.add(field.NotFound(at.build(), mount.Name))
		}
	}
}

func (c *checker) ports(ports []v1.ContainerPort, path *fieldPath) {
	inRange := func(number int32, path *fieldPath) {
		for _, why := range utilvalidation.IsValidPortNum(int(number)) {
			c.invalid(path, number, why)
		}
	}
	names := sets.New[string]()
	for i, port := range ports {
		at := path.Index(i)
		if port.Name != "" {
			c.format(port.Name, checkPortName, at.Child("name"))
			c.unique(names, port.Name, at.Child("name"))
		}
		if c.require(port.ContainerPort != 0, at.Child("containerPort"), "") {
			inRange(port.ContainerPort, at.Child("containerPort"))
		}
		if port.HostPort != 0 {
			inRange(port.HostPort, at.Child("hostPort"))
		}
		oneOf(c, port.Protocol, at.Child("protocol"), v1.ProtocolSCTP, v1.ProtocolTCP, v1.ProtocolUDP)
	}
}

func (c *checker) hostNetworkPorts(containers []v1.Container, path *fieldPath) {
	for i := range containers {
		for j, port := range containers[i].Ports {
			if port.HostPort != 0 && port.HostPort != port.ContainerPort {
				c.invalid(path.Index(i).Child("ports").Index(j).Child("hostPort"), port.HostPort, "must match `containerPort` when `hostNetwork` is true")
			}
		}
	}
}

// uniqueHostPorts checks the main containers together and each init container alone, sidecar or not.
func (c *checker) uniqueHostPorts(spec *v1.PodSpec, path *fieldPath) {
	check := func(taken sets.Set[string], ports []v1.ContainerPort, path *fieldPath) {
		for i, port := range ports {
			if port.HostPort != 0 {
				c.unique(taken, fmt.Sprintf("%s/%s/%d", port.Protocol, port.HostIP, port.HostPort), path.Child("ports").Index(i).Child("hostPort"))
			}
		}
	}
	taken := sets.New[string]()
	for i := range spec.Containers {
		check(taken, spec.Containers[i].Ports, path.Child("containers").Index(i))
	}
	for i := range spec.InitContainers {
		check(sets.New[string](), spec.InitContainers[i].Ports, path.Child("initContainers").Index(i))
	}
}

func (c *checker) resourceClaims(spec *v1.PodSpec, path *fieldPath) {
	names := sets.New[string]()
	for i, claim := range spec.ResourceClaims {
		at := path.Child("resourceClaims").Index(i)
		c.requiredFormat(claim.Name, checkDNSLabel, at.Child("name"))
		c.unique(names, claim.Name, at.Child("name"))
		if (claim.ResourceClaimName == nil) == (claim.ResourceClaimTemplateName == nil) {
			c.invalid(at, field.OmitValueType{}, "must specify one of: `resourceClaimName`, `resourceClaimTemplateName`")
		}
		if claim.ResourceClaimName != nil {
			c.format(*claim.ResourceClaimName, checkDNSSubdomain, at.Child("resourceClaimName"))
		}
		if claim.ResourceClaimTemplateName != nil {
			c.format(*claim.ResourceClaimTemplateName, checkDNSSubdomain, at.Child("resourceClaimTemplateName"))
		}
	}
	for at, container := range containersAt(spec, path) {
		for i, claim := range container.Resources.Claims {
			at := at.Child("resources", "claims").Index(i)
			c.optionalFormat(claim.Request, checkDNSLabel, at.Child("request"))
			if !names.Has(claim.Name) {
				missing := field.NotFound(at.build(), claim.Name)
				missing.Detail = "must be one of the names in pod.spec.resourceClaims"
				c.add(missing)
			}
			// To name a claim without a request is to use all of its requests.
			if slices.ContainsFunc(container.Resources.Claims[:i], func(earlier v1.ResourceClaim) bool {
				return earlier.Name == claim.Name && (earlier.Request == claim.Request || earlier.Request == "" || claim.Request == "")
			}) {
				c.add(field.Duplicate(at.build(), claim.Name))
			}
		}
	}
}

// volumes returns the names that containers may mount.
func (c *checker) volumes(volumes []v1.Volume, path *fieldPath) sets.Set[string] {
	names := sets.New[string]()
	for i := range volumes {
		volume, at := &volumes[i], path.Index(i)
		c.requiredFormat(volume.Name, checkDNSLabel, at.Child("name"))
		c.unique(names, volume.Name, at.Child("name"))
		c.oneSource(volume.VolumeSource, at)
		switch {
		case volume.PersistentVolumeClaim != nil:
			c.require(volume.PersistentVolumeClaim.ClaimName != "", at.Child("persistentVolumeClaim", "claimName"), "")
		case volume.CSI != nil:
			c.driverName(volume.CSI.Driver, at.Child("csi", "driver"))
		case volume.Ephemeral != nil:
			template, at := volume.Ephemeral.VolumeClaimTemplate, at.Child("ephemeral", "volumeClaimTemplate")
			if c.require(template != nil, at, "") {
				c.labels(template.Labels, at.Child("metadata", "labels"))
				c.claimSpec(&template.Spec, at.Child("spec"))
			}
		}
	}
	return names
}

// oneSource checks a struct of pointers, of which exactly one must be set.
func (c *checker) oneSource(source any, path *fieldPath) {
	set := 0
	for member, value := range reflect.ValueOf(source).Fields() {
		if value.IsNil() {
			continue
		}
		if set++; set > 1 {
			name, _, _ := strings.Cut(member.Tag.Get("json"), ",")
			c.forbidden(path.Child(name), "may not specify more than 1 volume type")
		}
	}
	c.require(set > 0, path, "must specify a volume type")
}

func (c *checker) driverName(name string, path *fieldPath) {
	const longest = 63
	c.requiredFormat(name, content.IsDNS1123SubdomainCaseless, path) //nolint:staticcheck // the API server takes a driver's name in any case
	c.noLongerThan(name, longest, path)
}
