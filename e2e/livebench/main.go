//go:build linux

// Command livebench measures `berth run` beside the stock kube-scheduler and beside a program that only sends
// bindings, each on a fresh control plane. It prints the medians of some rounds with their targets, and ends with status 1
// if one is missed.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/berth-sched/berth/e2e/harness"
)

type settings struct {
	nodes, pods, rounds int
	// singles is the number of pods whose delay is timed, and turnover the number that come and go.
	singles, turnover int
	// binary is the path of berth, and profiles a folder for its profiles.
	binary, profiles string
}

func main() {
	var given settings
	flag.IntVar(&given.nodes, "nodes", 5000, "nodes in the burst")
	flag.IntVar(&given.pods, "pods", 5000, "pods in the burst; 0 skips the burst and the delay")
	flag.IntVar(&given.rounds, "rounds", 3, "times that each contender has the burst, in turn")
	flag.IntVar(&given.singles, "singles", 70, "pods created one at a time in each round, to time the delay")
	flag.IntVar(&given.turnover, "churn", 50_000, "pods of ever new shapes that come and go; 0 skips them")
	flag.StringVar(&given.binary, "berth", "", "the binary to measure (default a plain go build of this checkout)")
	flag.StringVar(&given.profiles, "profiles", "", "a folder for berth's heap and CPU profiles of the burst; taking them spoils the figures")
	flag.Parse()
	log.SetFlags(log.Ltime)
	if given.pods != 0 && (given.pods < 2 || given.nodes < fewestNodes || given.pods > given.nodes*5 || given.singles < 1 || given.rounds < 1) {
		log.Fatalf("the burst needs at least 2 pods, %d nodes, a node for every 5 pods, 1 single and 1 round", fewestNodes)
	}
	if given.turnover != 0 && given.turnover < turnoverSamples {
		log.Fatalf("the churn needs at least %d pods", turnoverSamples)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	report, err := measure(ctx, given)
	stop()
	if met := report.print(os.Stdout); err != nil {
		log.Fatal(err)
	} else if !met {
		os.Exit(1)
	}
}

func measure(ctx context.Context, given settings) (*report, error) {
	r := &report{given: given}
	var err error
	if given.binary == "" {
		log.Print("building berth")
		if given.binary, err = harness.BuildPlainBerth(); err != nil {
			return r, err
		}
	}
	if r.build, err = describeBuild(given.binary); err != nil {
		return r, err
	}
	if given.pods > 0 {
		if r.bursts, err = measureRounds(ctx, given); err != nil {
			return r, err
		}
	}
	if given.turnover > 0 {
		log.Printf("berth: %d pods come and go", given.turnover)
		r.turnover, err = measureTurnover(ctx, given)
	}
	return r, err
}

// measureRounds has the contenders take turns, so that a slow spell of the machine falls on all of them.
func measureRounds(ctx context.Context, given settings) (map[contender]rounds, error) {
	all := map[contender]rounds{}
	for round := range given.rounds {
		for _, who := range contenders {
			b, err := measureBurst(ctx, who, given)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", who, err)
			}
			log.Printf("round %d of %d, %s: %v", round+1, given.rounds, who, b)
			all[who] = append(all[who], b)
		}
	}
	return all, nil
}
