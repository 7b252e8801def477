package explain_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/berth-sched/berth/internal/ask/explain"
	"github.com/berth-sched/berth/internal/ask/explain/candidates"
	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/testing/simtest"
)

func TestFixesForPodSecurityAndServiceAccounts(t *testing.T) {
	const (
		restricted = "{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {pod-security.kubernetes.io/enforce: restricted}}}"
		accounts   = `{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: shop, uid: a}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: frontend, namespace: shop, uid: b}}`
	)
	inShop := func(document string) string {
		return strings.Replace(document, "metadata: {", "metadata: {namespace: shop, ", 1)
	}
	neighbour := inShop(simtest.Workload("Deployment", "other", "1", "replicas: 0", ""))
	for _, test := range []struct {
		name, policy, podSpec, cause string
		want                         []fix.Action
	}{
		{"no security context", restricted, "", "PodSecurity level restricted:latest", []fix.Action{candidates.StateSecurityContext}},
		{"the host's processes", restricted, "hostPID: true", "host namespaces", []fix.Action{candidates.LowerSecurityLevel}},
		{"in a shared namespace", restricted + "\n---\n" + neighbour, "hostPID: true", "a namespace with a lower level", nil},
		{"a misspelt account", accounts, "serviceAccountName: fronted", "no service account fronted", []fix.Action{candidates.CorrectServiceAccount, candidates.AddServiceAccount}},
		{"an unknown account", accounts, "serviceAccountName: db", "no service account db", []fix.Action{candidates.AddServiceAccount}},
	} {
		t.Run(test.name, func(t *testing.T) {
			d := explainOne(t, simtest.Load(t, simtest.Nodes("a", 1), test.policy, inShop(deployment("1", "", test.podSpec))), explain.Options{})
			wantCauseAndActions(t, d, test.cause, test.want)
		})
	}
}

func TestAHooksAccountIsNotMadeByHand(t *testing.T) {
	c := simtest.Load(t, simtest.Nodes("a", 1), "{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, uid: a}}",
		strings.Replace(simtest.Workload("Job", "migrate", "1", "", "serviceAccountName: runner"), "{name: migrate}", "{name: migrate, annotations: {helm.sh/hook: pre-install}}", 1))
	d, err := explain.New(c.Cluster, explain.Options{}).Explain(t.Context(), kube.Ref{Kind: "Job", Namespace: "default", Name: "migrate"})
	if err != nil || len(d.Fixes) > 0 || !strings.Contains(fmt.Sprint(d.Details), "is a hook too") {
		t.Errorf("got %v, the cause %q and the fixes %v", err, d.Cause, d.Fixes)
	}
}
