package serve

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	podresource "k8s.io/component-helpers/resource"

	"github.com/berth-sched/berth/internal/kube"
)

// podResources serves /metrics/resources, a series for each resource of each pod. It writes Prometheus' text format as it
// goes, since a registry would hold every series at once, and those are larger than the pods.
type podResources func() []*v1.Pod

func (list podResources) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	pods := list()
	slices.SortFunc(pods, func(a, b *v1.Pod) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	var body io.Writer = w
	if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		w.Header().Set("Content-Encoding", "gzip")
		compressed := gzip.NewWriter(w)
		defer compressed.Close()
		body = compressed
	}
	out := bufio.NewWriter(body)
	defer out.Flush()
	writeFamily(out, "kube_pod_resource_limit", "A pod's limit on a resource, overhead included.", pods, podresource.PodLimits)
	writeFamily(out, "kube_pod_resource_request", "What a pod requests of a resource, overhead included.", pods, podresource.PodRequests)
}

func writeFamily(out io.Writer, name, help string, pods []*v1.Pod, total func(*v1.Pod, podresource.PodResourcesOptions) v1.ResourceList) {
	header := fmt.Sprintf("# HELP %s %s\n# TYPE %[1]s gauge\n", name, help)
	// Of the labels, only a scheduler's name can be any text.
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	options := podresource.PodResourcesOptions{Reuse: v1.ResourceList{}}
	for _, pod := range pods {
		var priority string
		if pod.Spec.Priority != nil {
			priority = strconv.Itoa(int(*pod.Spec.Priority))
		}
		amounts := total(pod, options)
		for _, resource := range slices.Sorted(maps.Keys(amounts)) {
			amount := amounts[resource]
			if amount.IsZero() {
				continue
			}
			_, err := fmt.Fprintf(out, "%s%s{namespace=%q,node=%q,pod=%q,priority=%q,resource=%q,scheduler=\"%s\",unit=%q} %g\n", header, name,
				pod.Namespace, pod.Spec.NodeName, pod.Name, priority, resource, escape.Replace(pod.Spec.SchedulerName), unitOf(resource), amount.AsApproximateFloat64())
			if err != nil {
				return // The scraper has gone.
			}
			header = ""
		}
	}
}

func unitOf(name v1.ResourceName) string {
	switch {
	case name == v1.ResourceCPU:
		return "cores"
	case name == v1.ResourceMemory, name == v1.ResourceStorage, name == v1.ResourceEphemeralStorage, kube.IsHugePages(name):
		return "bytes"
	case strings.HasPrefix(string(name), v1.ResourceAttachableVolumesPrefix):
		return "integer"
	}
	return ""
}
