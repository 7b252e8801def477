// Package karpenter_test holds berth's node pools and berth size to the real Karpenter, which buys simulated nodes for a
// sandbox with the stock scheduler. Building and running it takes minutes, so these tests do nothing without their flags.
package karpenter_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/berth-sched/berth/e2e/harness"
	"github.com/berth-sched/berth/e2e/scrape"
	"github.com/berth-sched/berth/internal/sandbox/controlplane"
)

// patience is for what takes seconds on an idle machine. Several clusters run at once.
const patience = 10 * time.Minute

// built is the folder with Karpenter's program and its CustomResourceDefinitions.
var built = sync.OnceValues(func() (string, error) {
	folder, err := filepath.Abs(filepath.Join("..", "..", "bin", "karpenter"))
	if err != nil {
		return "", err
	}
	if output, err := exec.Command("go", "-C", filepath.Join("..", "..", "karpenter"), "run", ".", folder).CombinedOutput(); err != nil {
		return "", fmt.Errorf("cannot build Karpenter: %w\n%s", err, output)
	}
	return folder, nil
})

// A karpenter is a running Karpenter.
type karpenter struct {
	metricsPort int
	exited      chan struct{}
	logPath     string
}

// startKarpenter runs Karpenter until the test ends. It can buy the cluster's types of node, and no others.
func (c *cluster) startKarpenter(t *testing.T, flags ...string) *karpenter {
	t.Helper()
	port, err := controlplane.FreePort()
	check(t, err)
	dir := t.ArtifactDir()
	k := &karpenter{metricsPort: port, logPath: filepath.Join(dir, "karpenter.log")}
	log, err := os.Create(k.logPath)
	check(t, err)
	defer log.Close()

	command := c.Command(t.Context(), filepath.Join(c.built, "karpenter"), append(flags,
		"--instance-types-file-path", writeInstanceTypes(t, dir, c.types), "--disable-leader-election=true",
		"--metrics-port", strconv.Itoa(port), "--health-probe-port", "0")...)
	command.Stdout, command.Stderr = log, log
	k.exited, err = controlplane.StartTied(command)
	check(t, err)
	t.Cleanup(func() { <-k.exited }) // the test's context has killed it by then
	harness.Within(t, patience, func() error {
		_, err := k.scrape(t)
		return err
	})
	return k
}

// metrics maps each series, written as /metrics writes it, to its value.
type metrics map[string]float64

// sum adds up the series of one name that have all the labels, each written as key="value".
func (m metrics) sum(name string, labels ...string) int {
	total := 0.0
	for series, value := range m {
		own, rest, _ := strings.Cut(series, "{")
		matches := own == name
		for _, label := range labels {
			matches = matches && strings.Contains(rest, label)
		}
		if matches {
			total += value
		}
	}
	return int(total)
}

func (k *karpenter) metrics(t *testing.T) metrics {
	t.Helper()
	m, err := k.scrape(t)
	check(t, err)
	return m
}

// scrape ends the test if Karpenter has ended.
func (k *karpenter) scrape(t *testing.T) (metrics, error) {
	t.Helper()
	select {
	case <-k.exited:
		log, _ := os.ReadFile(k.logPath)
		t.Fatalf("Karpenter has ended:\n%s", log[max(0, len(log)-4000):])
	default:
	}
	response, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d/metrics", k.metricsPort))
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	return scrape.Parse(string(text))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
