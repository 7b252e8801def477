package randomcluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

func init() {
	podParts = append(podParts, podPart{0.7, (*generator).addHostPort})
}

func (g *generator) addHostPort(_ *corev1.Pod, spec *corev1.PodSpec) {
	c := &spec.Containers[0]
	if len(spec.InitContainers) > 0 && g.chance(0.5) {
		c = &spec.InitContainers[0]
	}
	c.Ports = several(g, 2, func() corev1.ContainerPort {
		return corev1.ContainerPort{
			ContainerPort: 80, HostPort: pick[int32](g, 0, 80, 80, 443),
			Protocol: pick(g, "", corev1.ProtocolTCP, corev1.ProtocolUDP), HostIP: pick(g, "", "0.0.0.0", "127.0.0.1", "127.0.0.2"),
		}
	})
}

func hasHostPort(pod *corev1.Pod) bool {
	return slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), func(c corev1.Container) bool { return len(c.Ports) > 0 })
}
