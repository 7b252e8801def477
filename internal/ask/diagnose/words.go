package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// series joins words as a sentence lists them: a, b and c.
func series(words []string, conjunction string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	last := len(words) - 1
	return strings.Join(words[:last], ", ") + " " + conjunction + " " + words[last]
}

// some names up to three things, and counts the rest.
func some(names []string) string {
	if len(names) > 3 {
		names = append(slices.Clip(names[:2]), fmt.Sprintf("%d more", len(names)-2))
	}
	return series(names, "and")
}

// nameNodes names a few nodes, and counts many.
func nameNodes(names []string) string {
	if len(names) > 3 {
		return count(len(names), "node")
	}
	return series(slices.Sorted(slices.Values(names)), "and")
}

func count(n int, noun string) string { return fmt.Sprintf("%d %s", n, agree(n, noun, noun+"s")) }

func agree(n int, singular, plural string) string {
	if n == 1 {
		return singular
	}
	return plural
}

// sentence finishes a clause. One that starts with a name keeps that name's spelling.
func sentence(clause string) string {
	first, _, _ := strings.Cut(clause, " ")
	if slices.Contains(openers, first) {
		clause = capitalized(clause)
	}
	return strings.TrimSuffix(clause, ".") + "."
}

// openers are the plain words with which causes begin.
var openers = strings.Fields("a admission all both claim container each every host it its no node only pod sidecar the there with zone")

func capitalized(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + text[size:]
}

// title is how a sentence names an object: Deployment web, pod db-0.
func title(ref kube.Ref) string {
	if ref.Kind == kinds.Pod.Name {
		return "pod " + ref.Name
	}
	return ref.Kind + " " + ref.Name
}

// domainNoun is what people call the domains of a topology key.
func domainNoun(key string) string {
	switch key {
	case v1.LabelHostname:
		return "node"
	case v1.LabelTopologyZone, v1.LabelFailureDomainBetaZone:
		return "zone"
	case v1.LabelTopologyRegion, v1.LabelFailureDomainBetaRegion:
		return "region"
	}
	return key
}

func nameDomains(key string, values []string) string {
	noun := domainNoun(key)
	switch {
	case key == v1.LabelHostname:
		return nameNodes(values)
	case strings.HasPrefix(values[0], noun):
		return some(values)
	case noun == key:
		return key + " " + some(values)
	}
	return agree(len(values), noun, noun+"s") + " " + some(values)
}

func podNames(pods []*v1.Pod) []string {
	names := make([]string, len(pods))
	for i, pod := range pods {
		names[i] = pod.Name
	}
	return names
}

func distinct(words []string) []string { return slices.Compact(slices.Sorted(slices.Values(words))) }

func filter[T any](items []T, wanted func(T) bool) (kept []T) {
	for _, item := range items {
		if wanted(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
