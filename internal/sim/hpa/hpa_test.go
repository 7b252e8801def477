package hpa_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/berth-sched/berth/internal/testing/simtest"
)

const web = "apiVersion: apps/v1, kind: Deployment, name: web"

func autoscaler(name, target string, least, most int) string {
	return fmt.Sprintf("{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: %s}, spec: {scaleTargetRef: {%s}, minReplicas: %d, maxReplicas: %d}}",
		name, target, least, most)
}

func load(t *testing.T, documents ...string) simtest.Cluster {
	t.Helper()
	return simtest.Load(t, append(documents, simtest.Nodes("a", 1), simtest.Workload("Deployment", "web", "0", "", ""))...)
}

func TestZeroSwitchesItOffAndARollbackRestoresIt(t *testing.T) {
	c := load(t, autoscaler("web", web, 2, 4))
	start := c.Checkpoint()
	c.Must("scale deploy/web --replicas 0", "peak --all")
	c.WantStates("Deployment/web 0/0")
	c.Must("delete hpa web", "scale deploy/web --replicas 9")
	c.WantStates("Deployment/web 9/9")
	c.Rollback(start)
	c.Must("scale deploy/web --replicas 9")
	c.WantStates("Deployment/web 4/4")
}

func TestAPeakWakesAWorkloadThatScalesToZero(t *testing.T) {
	c := load(t, autoscaler("web", web, 0, 4))
	c.Must("scale deploy/web --replicas 0", "peak deploy/web")
	c.WantStates("Deployment/web 4/4")
}

func TestSeveralOnOneWorkloadSettle(t *testing.T) {
	c := load(t, autoscaler("a", web, 2, 4), autoscaler("b", web, 3, 9))
	c.WantStates("Deployment/web 3/3")
	c.Must("peak hpa/b")
	c.WantStates("Deployment/web 4/4")
	simtest.Equal(t, len(c.Unjudged()), 0)

	c.Apply(autoscaler("b", web, 6, 9))
	c.WantStates("Deployment/web 6/6")
	simtest.Equal(t, strings.Contains(c.Unjudged()[0].Reason, "(a, b)"), true)
	c.Must("delete hpa b")
	c.WantStates("Deployment/web 4/4")
}

func TestItDoesNotFightADeploymentForItsReplicaSet(t *testing.T) {
	c := load(t)
	pod := c.PodsOn("a1")[0]
	c.Apply(autoscaler("set", "apiVersion: apps/v1, kind: ReplicaSet, name: "+pod.OwnerReferences[0].Name, 3, 4))
	c.WantStates("Deployment/web 1/1")
}

func TestATargetOfTheWrongGroupIsNotScaled(t *testing.T) {
	c := load(t, autoscaler("web", "apiVersion: extensions/v1beta1, kind: Deployment, name: web", 2, 2))
	c.WantStates("Deployment/web 1/1")
	simtest.Equal(t, strings.Contains(strings.Join(c.Warnings(), "\n"), "scales nothing"), true)
}

func TestACustomResourceIsScaledThroughItsReplicaSet(t *testing.T) {
	const group = "argoproj.io/v1alpha1"
	rollout := strings.Replace(simtest.Workload("Rollout", "canary", "0", "replicas: 1", ""), "apps/v1", group, 1)
	c := simtest.Load(t, simtest.Nodes("a", 1), rollout,
		autoscaler("canary", "apiVersion: "+group+", kind: Rollout, name: canary", 2, 5),
		autoscaler("unseen", "apiVersion: "+group+", kind: Rollout, name: unseen", 2, 5))
	c.WantStates("Rollout/canary 2/2")
	c.Must("peak rollout/canary")
	c.WantStates("Rollout/canary 5/5")
	simtest.Equal(t, len(c.Unjudged()), 0)
	c.Must("peak --all")
	simtest.Equal(t, c.Unjudged()[0].Name, "unseen")
}
