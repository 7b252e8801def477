//go:build linux

// Package live tests `berth run` as a process, on a real etcd, kube-apiserver and kube-controller-manager.
//
// The tests share one control plane and run one at a time, since a scheduler sees every node. There are no kubelets:
// a bound pod never starts, and a deleted one terminates until the test removes it.
package live

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/berth-sched/berth/e2e/harness"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sandbox/programs"
)

var (
	plane         *harness.ControlPlane
	servesDevices = harness.Release().Serves(kinds.ResourceClaim.Name)
)

func TestMain(m *testing.M) {
	if err := setUp(); err != nil {
		fmt.Fprintln(os.Stderr, "cannot set up the tests:", err)
		os.Exit(1)
	}
	defer plane.Close()
	m.Run()
}

func setUp() (err error) {
	// Under go test -race it is berth's races that matter.
	if build, ok := debug.ReadBuildInfo(); ok && slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		if err := os.Setenv("GOFLAGS", os.Getenv("GOFLAGS")+" -race"); err != nil {
			return err
		}
	}
	if _, err := harness.BuildBerth(); err != nil {
		return err
	}
	apiServer := []string{"--disable-admission-plugins=TaintNodesByCondition,StorageObjectInUseProtection"}
	// Only those that do not expect kubelets.
	controllers := "--controllers=persistentvolume-binder,deployment,replicaset,disruption,clusterrole-aggregation"
	if servesDevices {
		apiServer = append(apiServer, "--feature-gates=DRAExtendedResource=true,DRADeviceBindingConditions=true")
		// It is the garbage collector that deletes the claim for a deleted pod's extended resources.
		controllers += ",resourceclaim-controller,garbagecollector"
	}
	plane, err = harness.Launch(context.Background(), harness.Options{
		ControllerManager: true,
		ExtraArgs:         map[string][]string{programs.APIServer: apiServer, programs.ControllerManager: {controllers}},
	})
	return err
}
