package job

import (
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/sim/index"
	"github.com/berth-sched/berth/internal/sim/store"
)

// addIndexedPods makes pods for the lowest indexes that are neither done nor being worked on.
func (c *controller) addIndexedPods(o *store.Owner, job *batchv1.Job, count int) {
	const indexKey = batchv1.JobCompletionIndexAnnotation
	taken := index.Set[string]{}
	for _, p := range o.Pods {
		if p.Is(store.Active) || p.Object.Status.Phase == v1.PodSucceeded || p.Is(store.Terminating) && awaitsTermination(job) {
			taken.Include(p.Object.Annotations[indexKey], true)
		}
	}
	done := indexRanges(job.Status.CompletedIndexes + "," + ptr.Deref(job.Status.FailedIndexes, ""))
	factory := c.workloads.Factory(o)
	for i := 0; count > 0 && i < int(ptr.Deref(job.Spec.Completions, 0)); i++ {
		if last, ok := done[i]; ok {
			i = last
			continue
		}
		label := strconv.Itoa(i)
		if taken.Has(label) {
			continue
		}
		const longestPrefix = 58
		meta, suffix := factory.Meta, "-"+label+"-"
		meta.GenerateName = job.Name[:min(len(job.Name), longestPrefix-len(suffix))] + suffix
		meta.Labels, meta.Annotations = store.With(meta.Labels, indexKey, label), store.With(meta.Annotations, indexKey, label)
		obj := factory.NewPod(meta)
		if obj == nil {
			return
		}
		obj.Spec.Hostname = job.Name + "-" + label
		c.store.AddPod(obj)
		count--
	}
}

// indexRanges reads a list such as "1,3-5" as a map from the first index of each range to its last.
func indexRanges(list string) map[int]int {
	ranges := map[int]int{}
	for part := range strings.SplitSeq(list, ",") {
		from, to, _ := strings.Cut(part, "-")
		if first, err := strconv.Atoi(from); err == nil {
			last, _ := strconv.ParseInt(to, 10, 32) // 0 for a single index
			ranges[first] = max(first, int(last))
		}
	}
	return ranges
}
