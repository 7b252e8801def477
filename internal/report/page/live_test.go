package page

import (
	"fmt"
	"testing"
	"time"

	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/testing/simtest"
)

func begin(c simtest.Cluster) Live { return Live{}.With(new(Picture).Next(c), nil, time.Time{}) }

func TestTheFeedTellsWhatHappened(t *testing.T) {
	c := simtest.Load(t, simtest.Nodes("a", 2), simtest.Workload("StatefulSet", "db", "1", "replicas: 2", ""))
	now := begin(c)
	var many []string
	for i := range 7 {
		many = append(many, simtest.Pod(fmt.Sprint("p", i), "1m", ""))
	}
	for _, test := range []struct {
		step string
		want []string
	}{
		{"annotate node a1 note=x", nil},
		{"cordon a2", []string{"a2: cordoned"}},
		{"delete pods --all", []string{"StatefulSet/db: 2 pods deleted from a1, a2", "StatefulSet/db: 2 pods placed on a1"}},
		{"taint nodes --all k=v:NoSchedule", []string{"a1, a2: tainted k=v:NoSchedule"}},
		{"scale sts/db --replicas=3", []string{"StatefulSet/db: scaled from 2 to 3", "db-2: Pending"}},
		{"taint node a1 k-", []string{"a1: no longer tainted k=v:NoSchedule", "db-2: placed on a1"}},
		{simtest.ApplyStep(t, many...), []string{"7 pods placed on a1"}},
		{"delete sts db", []string{"StatefulSet/db: deleted", "StatefulSet/db: 3 pods deleted from a1"}},
		{"lose nodes a2", []string{"a2: down"}},
		{"delete node a2", []string{"a2: removed"}},
	} {
		c.Must(test.step)
		before := now
		now = now.With(now.Picture.Next(c), nil, time.Time{})
		var got []string
		for _, h := range now.FrameSince(before).Feed {
			got = append(got, h.Text)
		}
		simtest.Equal(t, got, test.want)
	}
}

func TestAFrameHasOnlyWhatChanged(t *testing.T) {
	c := simtest.Load(t, simtest.Nodes("a", 3), simtest.Workload("DaemonSet", "agent", "1", "", ""))
	before := begin(c)
	c.Must("lose nodes a1")
	frame := before.With(before.Picture.Next(c), nil, time.Time{}).FrameSince(before)
	if len(frame.Nodes.Set) != 1 || len(frame.Pods.Set) != 1 || frame.Pods.Set[0].State != podUnreachable || frame.Pods.Set[0].Node != "a1" {
		t.Errorf("got %+v, want only a1 and its unreachable pod", frame)
	}
}

func TestTheLiveAnswerIsYesOnlyIfAllIsWellNowAndJudged(t *testing.T) {
	well := begin(simtest.Load(t, simtest.Nodes("a", 1), simtest.Pod("p", "1", ""))).Picture
	short := begin(simtest.Load(t, simtest.Nodes("a", 1), simtest.Pod("p", simtest.TooBig, ""))).Picture
	yes, no := &Judgement{answer: trial.Yes}, &Judgement{answer: trial.No}
	for name, test := range map[string]struct {
		Live
		want trial.Verdict
	}{
		"all is well":                {Live{Picture: well, Judgement: yes}, trial.Yes},
		"not judged yet":             {Live{Picture: well}, trial.Unknown},
		"judged before the pod came": {Live{Picture: short, Judgement: yes}, trial.Unknown},
		"the cluster is away":        {Live{Picture: well, Judgement: yes, Trouble: "refused"}, trial.Unknown},
		"stuck":                      {Live{Picture: short, Judgement: no}, trial.No},
	} {
		if got, _ := test.verdict(); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}
