//go:build linux

// Command livebench measures `berth run` beside the stock kube-scheduler and beside a program that only sends
// bindings, each on a fresh control plane. It prints every figure with its target, and ends with status 1 if one is missed.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
)

type settings struct {
	nodes, pods int
	// singles is the number of pods whose delay is timed, and turnover the number that come and go.
	singles, turnover int
	profiles          string
}

func main() {
	var given settings
	flag.IntVar(&given.nodes, "nodes", 5000, "nodes in the burst")
	flag.IntVar(&given.pods, "pods", 5000, "pods in the burst; 0 skips the burst and the delay")
	flag.IntVar(&given.singles, "singles", 200, "pods created one at a time, to time the delay")
	flag.IntVar(&given.turnover, "churn", 50_000, "pods of ever new shapes that come and go; 0 skips them")
	flag.StringVar(&given.profiles, "profiles", "", "a folder for berth's heap and CPU profiles of the burst; taking them spoils the figures")
	flag.Parse()
	log.SetFlags(log.Ltime)
	if given.pods != 0 && (given.pods < 2 || given.nodes < fewestNodes || given.pods > given.nodes*5 || given.singles < 1) {
		log.Fatalf("the burst needs at least 2 pods, %d nodes, a node for every 5 pods, and 1 single", fewestNodes)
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
	if given.pods > 0 {
		bursts := map[contender]burst{}
		for _, who := range []contender{berth, ceiling, stock} {
			log.Printf("%s: %d pods on %d nodes", who, given.pods, given.nodes)
			var err error
			if bursts[who], err = measureBurst(ctx, who, given); err != nil {
				return r, fmt.Errorf("%s: %w", who, err)
			}
		}
		r.bursts = bursts
	}
	if given.turnover == 0 {
		return r, nil
	}
	log.Printf("berth: %d pods come and go", given.turnover)
	var err error
	r.turnover, err = measureTurnover(ctx, given.turnover)
	return r, err
}
