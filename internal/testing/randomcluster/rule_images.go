package randomcluster

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

var images = []corev1.ContainerImage{
	{Names: []string{"web:1", "web@sha256:1"}, SizeBytes: 180 << 20},
	{Names: []string{"db:latest"}, SizeBytes: 900 << 20},
	{Names: []string{"host:5000/model:latest"}, SizeBytes: 5 << 30},
	{Names: []string{"tiny:1"}, SizeBytes: 3 << 20},
}

func init() {
	podParts = append(podParts, podPart{0.3, (*generator).addImageVolume})
	nodeParts = append(nodeParts, (*generator).addImages)
}

func (g *generator) addImageVolume(_ *corev1.Pod, spec *corev1.PodSpec) {
	source := corev1.VolumeSource{Image: &corev1.ImageVolumeSource{Reference: g.container().Image}}
	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: fmt.Sprint("v", g.next()), VolumeSource: source})
}

func (g *generator) addImages(node *corev1.Node) {
	node.Status.Images = nil
	for _, image := range images {
		if g.chance(g.density * 1.5) {
			node.Status.Images = append(node.Status.Images, image)
		}
	}
}
