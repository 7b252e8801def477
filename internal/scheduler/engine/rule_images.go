package engine

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

// ImageLocality favours the nodes that already have the pod's images.
const ImageLocality = "ImageLocality"

var imageRule = rule{
	name:       ImageLocality,
	points:     Score,
	weight:     1,
	podFields:  []*podField{{fingerprint: writeImages}},
	nodeFields: []*nodeField{{equal: sameImages, update: indexImages, onlyScored: true}},
	score:      scoreImages,
}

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

// eachImage visits the images of the pod's containers and volumes, as they are written.
func eachImage(pod *corev1.Pod, visit func(name string, ofVolume bool)) {
	for i := range pod.Spec.InitContainers {
		visit(pod.Spec.InitContainers[i].Image, false)
	}
	for i := range pod.Spec.Containers {
		visit(pod.Spec.Containers[i].Image, false)
	}
	for i := range pod.Spec.Volumes {
		if source := pod.Spec.Volumes[i].Image; source != nil {
			visit(source.Reference, true)
		}
	}
}

func writeImages(f *fingerprinter, p *podInfo) {
	eachImage(p.obj, func(name string, ofVolume bool) {
		f.flag(true)
		f.flag(ofVolume)
		f.text(name)
	})
	f.flag(false)
}

func sameImages(a, b *corev1.Node) bool {
	return slices.EqualFunc(a.Status.Images, b.Status.Images, func(a, b corev1.ContainerImage) bool {
		return a.SizeBytes == b.SizeBytes && slices.Equal(a.Names, b.Names)
	})
}

func indexImages(e *Engine, n *node, old *corev1.Node) {
	var before, after []corev1.ContainerImage
	if old != nil {
		before = old.Status.Images
	}
	if n.obj != nil {
		after = n.obj.Status.Images
	}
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
	l, s := a.layout, imageScorer{}
	eachImage(a.pod.obj, func(name string, ofVolume bool) {
		if ofVolume && !a.engine.release.Has(release.ImageVolumesScore) {
			return
		}
		if !ofVolume || a.engine.release.Has(release.ImageVolumesRaiseCeiling) {
			s.ample += ampleBytesPerImage
		}
		if strings.LastIndex(name, ":") <= strings.LastIndex(name, "/") {
			name += ":latest"
		}
		img := a.engine.images[name]
		if img == nil {
			return
		}
		if img.set == nil || img.serial != l.serial {
			img.set, img.serial = l.none(), l.serial
			for _, n := range img.holders {
				img.set.Add(n.index)
			}
		}
		// A rare image counts for less, so that its pods do not all go to the few nodes that have it.
		share := float64(len(img.holders)) / float64(l.count)
		s.add(img.set, int64(float64(img.size)*share))
	})
	if len(s.sets) == 0 || s.ample == 0 {
		return nil
	}
	return new(s)
}

func (s *imageScorer) score(_ nodeset.Set, samples []int, scores []int64) {
	s.addUp(samples, scores)
	for i, bytes := range scores {
		bytes = min(max(bytes, negligibleImageBytes), s.ample)
		scores[i] = maxScore * (bytes - negligibleImageBytes) / (s.ample - negligibleImageBytes)
	}
}
