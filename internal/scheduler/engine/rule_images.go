package engine

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

var imageRule = rule{name: ImageLocality, weight: 1, score: scoreImages}

// Between these sizes, the more of a pod's images a node has, the higher it scores.
const (
	negligibleImageBytes = 23 << 20
	ampleBytesPerImage   = 1000 << 20
)

// An image is one name that nodes report. As upstream, its size is that which the first of them gave.
type image struct {
	size    int64
	holders []*node

	set    nodeset.Set // holders, in the layout with this serial
	serial uint64
}

func imagesOf(pod *corev1.Pod) (names []string) {
	add := func(name string) {
		if strings.LastIndex(name, ":") <= strings.LastIndex(name, "/") {
			name += ":latest"
		}
		names = append(names, name)
	}
	for _, containers := range [...][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			add(containers[i].Image)
		}
	}
	for i := range pod.Spec.Volumes {
		if source := pod.Spec.Volumes[i].Image; source != nil {
			add(source.Reference)
		}
	}
	return names
}

func (e *Engine) setImages(n *node, old, obj *corev1.Node) {
	var before, after []corev1.ContainerImage
	if old != nil {
		before = old.Status.Images
	}
	if obj != nil {
		after = obj.Status.Images
	}
	same := func(a, b corev1.ContainerImage) bool {
		return a.SizeBytes == b.SizeBytes && slices.Equal(a.Names, b.Names)
	}
	if slices.EqualFunc(before, after, same) {
		return
	}
	e.generation++
	for _, reported := range before {
		for _, name := range reported.Names {
			if img := e.images[name]; img != nil {
				if img.holders, img.set = without(img.holders, n), nil; len(img.holders) == 0 {
					delete(e.images, name)
				}
			}
		}
	}
	for _, reported := range after {
		for _, name := range reported.Names {
			if img := e.images[name]; img == nil {
				e.images[name] = &image{size: reported.SizeBytes, holders: []*node{n}}
			} else if img.holders[len(img.holders)-1] != n {
				img.holders, img.set = append(img.holders, n), nil
			}
		}
	}
}

type imageScorer struct {
	weightedSets
	ample int64
}

func scoreImages(a *attempt) scorer {
	l := a.layout
	s := &imageScorer{ample: ampleBytesPerImage * int64(len(a.shape.images))}
	for _, name := range a.shape.images {
		img := a.engine.images[name]
		if img == nil {
			continue
		}
		if img.set == nil || img.serial != l.serial {
			img.set, img.serial = l.none(), l.serial
			for _, n := range img.holders {
				img.set.Add(n.index)
			}
		}
		// A rare image counts for less, lest all its pods crowd the few nodes that have it.
		share := float64(len(img.holders)) / float64(len(l.nodes))
		s.add(img.set, int64(float64(img.size)*share))
	}
	if len(s.sets) == 0 {
		return nil
	}
	return s
}

func (s *imageScorer) score(_ nodeset.Set, samples []int, scores []int64) {
	s.addUp(samples, scores)
	for i, bytes := range scores {
		bytes = min(max(bytes, negligibleImageBytes), s.ample)
		scores[i] = maxScore * (bytes - negligibleImageBytes) / (s.ample - negligibleImageBytes)
	}
}
