package cli

import (
	"context"
	"io"
	"runtime"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/berth-sched/berth/internal/ask/survive"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/sim"
)

func TestTwoCoresSurviveAsOneDoes(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	streams := genericiooptions.IOStreams{ErrOut: io.Discard}
	var flags simulationFlags
	flags.input.read.Files = []string{"testdata/stored/snapshot-1.yaml.gz"}
	flags.then = []string{"add nodes 500 --like node01", "scale sts/db --replicas=300", "scale deploy/web --replicas=2000"}
	s := must(flags.read(t.Context(), streams))
	replay := s.replayer()
	if err := s.play(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, drain := range []bool{false, true} {
		options := survive.Options{By: "kubernetes.io/hostname", Drain: drain}
		alone := must(survive.Run(t.Context(), s.cluster, options))
		// It is made beforehand, so that it is sure to get its share.
		second, asked := must(replay(t.Context())), false
		options.Replay = func(context.Context) (*sim.Cluster, error) {
			asked = true
			return second, nil
		}
		shared := must(survive.Run(t.Context(), s.cluster, options))
		if diff := cmp.Diff(alone, shared, cmp.AllowUnexported(survive.Domain{})); diff != "" || !asked || !drain && alone.Verdict == trial.Yes {
			t.Errorf("with drain %t, the replay was asked for: %t\n%s", drain, asked, diff)
		}
	}
}
