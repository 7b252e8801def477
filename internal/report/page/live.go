package page

import (
	"cmp"
	"slices"

	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/report/digest"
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

// verdict counts the pods as they are. It is yes only if they are all well now, and will be once the cluster has settled.
func (l Live) verdict() (trial.Verdict, string) {
	var running, unready, pending, notStarted, terminating, unreachable int
	for _, pod := range l.Picture.pods {
		switch pod.view.State {
		case podUnready:
			running, unready = running+1, unready+1
		case podReady:
			running++
		case podTerminating:
			terminating++
		case podUnreachable:
			unreachable++
		default:
			if pod.view.Node == "" {
				pending++
			} else {
				notStarted++
			}
		}
	}
	text := digest.Running(running, unready) + digest.Tallies(
		digest.Tally{Pods: pending, State: "Pending"}, digest.Tally{Pods: notStarted, State: "not started"},
		digest.Tally{Pods: terminating, State: "Terminating"}, digest.Tally{Pods: unreachable, State: "unreachable"},
	) + "."
	short := unreachable > 0
	for _, w := range l.Picture.workloads {
		short = short || w.Short
	}
	switch {
	case l.Trouble != "":
		return trial.Unknown, "When last seen: " + text
	case l.Judgement == nil:
		return trial.Unknown, text
	case l.Judgement.answer == trial.Unknown:
		return trial.Unknown, text + " " + digest.DependsOnUnjudged
	case l.Judgement.answer == trial.Yes && short:
		return trial.Unknown, text + " The cluster has not settled."
	}
	return l.Judgement.answer, text
}
