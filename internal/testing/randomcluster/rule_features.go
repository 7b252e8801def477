package randomcluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

func init() {
	podParts = append(podParts, podPart{0.3, (*generator).needFeature})
	nodeParts = append(nodeParts, (*generator).declareFeatures)
}

func (g *generator) needFeature(_ *corev1.Pod, spec *corev1.PodSpec) {
	switch c := &spec.Containers[0]; g.IntN(3) {
	case 0:
		spec.HostNetwork, spec.HostUsers = true, ptr.To(false)
	case 1:
		c.RestartPolicyRules = []corev1.ContainerRestartRule{{Action: corev1.ContainerRestartRuleActionRestartAllContainers}}
	default:
		c.VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data", BindMountOptions: []string{"noexec"}}}
	}
}

func (g *generator) declareFeatures(node *corev1.Node) {
	// In order, as a kubelet lists them.
	all := []string{"RestartAllContainersOnContainerExits", "UserNamespacesHostNetworkSupport", "VolumeBindMountOptions"}
	node.Status.DeclaredFeatures = slices.DeleteFunc(all, func(string) bool { return g.chance(0.5) })
}
