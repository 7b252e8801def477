package defaults

import (
	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
)

// defaultPod adds the defaults that a pod gets and a template does not.
func defaultPod(pod *v1.Pod) {
	spec := &pod.Spec
	defaultPodSpec(spec)
	fillPointer(&spec.EnableServiceLinks, true)
	if *spec.TerminationGracePeriodSeconds < 0 {
		spec.TerminationGracePeriodSeconds = new(int64(1))
	}
	for c := range kube.Containers(spec) {
		kube.FillResources(&c.Resources.Requests, c.Resources.Limits)
		for i := range c.Ports {
			if port := &c.Ports[i]; spec.HostNetwork && port.HostPort == 0 {
				port.HostPort = port.ContainerPort
			}
		}
	}
}

func defaultPodSpec(spec *v1.PodSpec) {
	fill(&spec.ServiceAccountName, spec.DeprecatedServiceAccount)
	spec.DeprecatedServiceAccount = spec.ServiceAccountName
	fill(&spec.DNSPolicy, v1.DNSClusterFirst)
	fill(&spec.RestartPolicy, v1.RestartPolicyAlways)
	fill(&spec.SchedulerName, v1.DefaultSchedulerName)
	fillPointer(&spec.SecurityContext, v1.PodSecurityContext{})
	fillPointer(&spec.TerminationGracePeriodSeconds, v1.DefaultTerminationGracePeriodSeconds)
	roundUp(&spec.Overhead)
	if spec.Resources != nil {
		roundUp(&spec.Resources.Requests)
		roundUp(&spec.Resources.Limits)
	}
	for c := range kube.Containers(spec) {
		defaultContainer(c)
	}
	for i := range spec.Volumes {
		defaultVolume(&spec.Volumes[i].VolumeSource)
	}
}

func defaultContainer(c *v1.Container) {
	if c.ImagePullPolicy == "" {
		c.ImagePullPolicy = pullPolicy(c.Image)
	}
	fill(&c.TerminationMessagePath, v1.TerminationMessagePathDefault)
	fill(&c.TerminationMessagePolicy, v1.TerminationMessageReadFile)
	roundUp(&c.Resources.Requests)
	roundUp(&c.Resources.Limits)
	for i := range c.Ports {
		fill(&c.Ports[i].Protocol, v1.ProtocolTCP)
	}
	for _, env := range c.Env {
		if from := env.ValueFrom; from != nil {
			defaultFieldRef(from.FieldRef)
			if from.FileKeyRef != nil {
				fillPointer(&from.FileKeyRef.Optional, false)
			}
		}
	}
	defaultProbe(c.LivenessProbe)
	defaultProbe(c.ReadinessProbe)
	defaultProbe(c.StartupProbe)
	if c.Lifecycle != nil {
		for _, hook := range []*v1.LifecycleHandler{c.Lifecycle.PostStart, c.Lifecycle.PreStop} {
			if hook != nil {
				defaultHTTPGet(hook.HTTPGet)
			}
		}
	}
}

func defaultProbe(probe *v1.Probe) {
	if probe == nil {
		return
	}
	fill(&probe.TimeoutSeconds, 1)
	fill(&probe.PeriodSeconds, 10)
	fill(&probe.SuccessThreshold, 1)
	fill(&probe.FailureThreshold, 3)
	defaultHTTPGet(probe.HTTPGet)
	if probe.GRPC != nil {
		fillPointer(&probe.GRPC.Service, "")
	}
}

func defaultHTTPGet(get *v1.HTTPGetAction) {
	if get != nil {
		fill(&get.Path, "/")
		fill(&get.Scheme, v1.URISchemeHTTP)
	}
}

func defaultFieldRef(ref *v1.ObjectFieldSelector) {
	if ref != nil {
		fill(&ref.APIVersion, "v1")
	}
}

func defaultVolume(source *v1.VolumeSource) {
	const fileMode = 0o644
	switch {
	case *source == v1.VolumeSource{}:
		source.EmptyDir = &v1.EmptyDirVolumeSource{}
	case source.Secret != nil:
		fillPointer(&source.Secret.DefaultMode, fileMode)
	case source.ConfigMap != nil:
		fillPointer(&source.ConfigMap.DefaultMode, fileMode)
	case source.DownwardAPI != nil:
		fillPointer(&source.DownwardAPI.DefaultMode, fileMode)
		defaultDownwardFiles(source.DownwardAPI.Items)
	case source.Projected != nil:
		fillPointer(&source.Projected.DefaultMode, fileMode)
		defaultProjections(source.Projected.Sources)
	case source.HostPath != nil:
		fillPointer(&source.HostPath.Type, v1.HostPathUnset)
	case source.Ephemeral != nil && source.Ephemeral.VolumeClaimTemplate != nil:
		defaultClaimSpec(&source.Ephemeral.VolumeClaimTemplate.Spec)
	case source.Image != nil:
		fill(&source.Image.PullPolicy, pullPolicy(source.Image.Reference))
	case source.ISCSI != nil:
		fill(&source.ISCSI.ISCSIInterface, "default")
	case source.RBD != nil:
		defaultRBD(&source.RBD.RBDPool, &source.RBD.RadosUser, &source.RBD.Keyring)
	case source.ScaleIO != nil:
		defaultScaleIO(&source.ScaleIO.StorageMode, &source.ScaleIO.FSType)
	default:
		defaultAzureDisk(source.AzureDisk)
	}
}

func defaultProjections(sources []v1.VolumeProjection) {
	for _, source := range sources {
		if source.DownwardAPI != nil {
			defaultDownwardFiles(source.DownwardAPI.Items)
		}
		if source.ServiceAccountToken != nil {
			fillPointer(&source.ServiceAccountToken.ExpirationSeconds, 3600)
		}
	}
}

func defaultDownwardFiles(files []v1.DownwardAPIVolumeFile) {
	for i := range files {
		defaultFieldRef(files[i].FieldRef)
	}
}

func defaultRBD(pool, user, keyring *string) {
	fill(pool, "rbd")
	fill(user, "admin")
	fill(keyring, "/etc/ceph/keyring")
}

func defaultScaleIO(mode, fsType *string) {
	fill(mode, "ThinProvisioned")
	fill(fsType, "xfs")
}

func defaultAzureDisk(disk *v1.AzureDiskVolumeSource) {
	if disk != nil {
		fillPointer(&disk.CachingMode, v1.AzureDataDiskCachingReadWrite)
		fillPointer(&disk.FSType, "ext4")
		fillPointer(&disk.ReadOnly, false)
		fillPointer(&disk.Kind, v1.AzureSharedBlobDisk)
	}
}
