package reported

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Kubernetes tells these things only in messages. They are taken apart here so that the main part can come first, and a
// message of any other form is quoted whole.
var (
	funnelMessage = regexp.MustCompile(`^0/(\d+) nodes are available: (.*?)\.(?: no new claims to deallocate,)?(?: preemption: .*)?\s*$`)
	countedReason = regexp.MustCompile(`(?:^|, )(\d+) `)
	refusedPrefix = regexp.MustCompile(`^.*? is forbidden: `)
	refusingQuota = regexp.MustCompile(`^(?:exceeded|failed) quota: ([a-z0-9.-]+)`)
)

// A funnel is a scheduler's account of why no node takes a pod.
type funnel struct {
	nodes int
	// reasons are in the scheduler's words, that of most nodes first.
	reasons []string
}

func parseFunnel(message string) (funnel, bool) {
	match := funnelMessage.FindStringSubmatch(message)
	if match == nil {
		return funnel{}, false
	}
	nodes, err := strconv.Atoi(match[1])
	f := funnel{nodes: nodes, reasons: strings.Split(strings.TrimPrefix(countedReason.ReplaceAllString(match[2], "\n$1 "), "\n"), "\n")}
	count := func(reason string) int {
		first, _, _ := strings.Cut(reason, " ")
		n, _ := strconv.Atoi(first) // A reason that holds for every node has no count.
		return n
	}
	slices.SortStableFunc(f.reasons, func(a, b string) int { return count(b) - count(a) })
	return f, err == nil
}

// A refusal is the API server's answer to a controller.
type refusal struct {
	reason string
	quota  string // the name of the one that refuses, if any
}

func parseRefusal(message string) refusal {
	r := refusal{reason: refusedPrefix.ReplaceAllString(message, "")}
	if match := refusingQuota.FindStringSubmatch(r.reason); match != nil {
		r.quota = match[1]
	}
	return r
}
