package page

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/report/digest"
	"github.com/berth-sched/berth/internal/report/layout"
)

// Live is all that the live page shows at one moment. What it points to never changes.
type Live struct {
	Picture *Picture
	// Judgement is nil until there is one. It may be that of an earlier picture.
	Judgement *Judgement
	// Feed has the latest happening last.
	Feed []Happening
	// Trouble says why the cluster cannot be read, or is "".
	Trouble string
}

// FrameSince returns the frame for a page that shows an earlier moment, or that is empty if before is zero.
func (l Live) FrameSince(before Live) Frame {
	if before.Picture == nil {
		before.Picture = &Picture{}
	}
	frame := l.Picture.frameSince(before.Picture)
	frame.Answer, frame.Verdict = l.verdict()
	frame.Trouble = l.Trouble
	if l.Judgement != before.Judgement {
		frame.Judgement = cmp.Or(l.Judgement, &Judgement{})
	}
	frame.Feed = l.Feed
	if n := len(before.Feed); n > 0 {
		frame.Feed = l.Feed[slices.IndexFunc(l.Feed, func(h Happening) bool { return h.ID == before.Feed[n-1].ID })+1:]
	}
	return frame
}

// verdict is yes only if all is well now, and will be once the cluster has settled.
func (l Live) verdict() (trial.Verdict, string) {
	text := l.Picture.podCounts()
	var short []*workloadView
	for _, w := range l.Picture.workloads {
		if w.Short {
			short = append(short, w)
		}
	}
	switch j := l.Judgement; {
	case l.Trouble != "":
		return trial.Unknown, "When last seen: " + text
	case j == nil:
		return trial.Unknown, text
	case j.answer == trial.No:
		return trial.No, text + " " + layout.Count(len(j.Problems), "problem") + "."
	case j.answer == trial.Unknown:
		return trial.Unknown, text + " " + digest.DependsOnUnjudged
	case len(short) == 1:
		w := short[0]
		return trial.Unknown, fmt.Sprintf("%s %s has %s of %s ready so far.", text,
			digest.Name(kube.Ref{Kind: w.Kind, Namespace: w.Namespace, Name: w.Name}), layout.Number(w.Ready), layout.Count(w.Wanted, "pod"))
	case len(short) > 1:
		return trial.Unknown, text + " " + layout.Count(len(short), "workload") + " are still short of pods."
	}
	return trial.Yes, text
}

func (p *Picture) podCounts() string {
	n, pending := map[podState]int{}, 0
	for _, pod := range p.pods {
		if pod.view.State == podWaiting && pod.view.Node == "" {
			pending++
		} else {
			n[pod.view.State]++
		}
	}
	return digest.Running(n[podReady]+n[podUnready], n[podUnready]) + digest.Tallies(
		digest.Tally{Pods: pending, State: "Pending"}, digest.Tally{Pods: n[podWaiting] + n[podFailing], State: "not started"},
		digest.Tally{Pods: n[podTerminating], State: "Terminating"}, digest.Tally{Pods: n[podUnreachable], State: "unreachable"},
		digest.Tally{Pods: n[podFailed], State: "failed"},
	) + "."
}
