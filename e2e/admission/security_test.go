package admission_test

import (
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/berth-sched/berth/e2e/harness"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/podsecurity"
	"github.com/berth-sched/berth/internal/sandbox/programs"
	"github.com/berth-sched/berth/internal/sim/admission"
)

// securedNamespaces have these labels.
var securedNamespaces = []string{
	"", "enforce: privileged", "warn: restricted", "enforce: baseline", "enforce: baseline, enforce-version: v1.36", "enforce: baseline, enforce-version: v1.26",
	"enforce: restricted", "enforce: restricted, enforce-version: v1.21", "enforce: restricted, enforce-version: v1.7",
}

func randomSecuredPod(random *rand.Rand) string {
	rarely := func(choices ...string) string {
		if random.IntN(4) > 0 {
			return ""
		}
		return pick(random, choices) + ", "
	}
	container := rarely("securityContext: {privileged: true}", "securityContext: {runAsUser: 0}", "securityContext: {capabilities: {add: [NET_ADMIN]}}",
		"securityContext: {capabilities: {add: [CHOWN]}}", "securityContext: {allowPrivilegeEscalation: true}") +
		rarely("ports: [{containerPort: 80}]", "ports: [{containerPort: 80, hostPort: 80}]", "resources: {limits: {cpu: 3}}")
	spec := rarely("hostNetwork: true", "hostPID: true", "volumes: [{name: v, hostPath: {path: /var}}]", "volumes: [{name: v}]",
		"volumes: [{name: v, nfs: {server: s, path: /}}]", "initContainers: [{name: init, image: a}]",
		`securityContext: {sysctls: [{name: net.ipv4.ip_local_reserved_ports, value: "1"}]}`, "securityContext: {seccompProfile: {type: Unconfined}}") +
		rarely("serviceAccountName: web", "serviceAccountName: default", "serviceAccountName: absent", "serviceAccount: absent") +
		rarely("priorityClassName: absent", "restartPolicy: Never", "restartPolicy: OnFailure")
	return fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {%scontainers: [{%sname: app, image: a}]}}", spec, container)
}

// useServerWithAccounts points send at a server that has the ServiceAccount plugin, which the other tests
// do without because it adds a volume to each pod.
func useServerWithAccounts(t *testing.T) {
	t.Helper()
	plane, err := harness.Launch(t.Context(), harness.Options{Version: programs.DefaultVersion})
	if err != nil {
		t.Fatal(err)
	}
	usual, config := server, rest.CopyConfig(plane.Config)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	server = kubernetes.NewForConfigOrDie(config).Discovery().RESTClient()
	t.Cleanup(func() {
		server = usual
		plane.Close()
	})
}

// Pod Security and missing service accounts refuse the same pods in the same words, and in the server's order among the other plugins.
func TestPodSecurityAndServiceAccountsRefuseAsTheServers(t *testing.T) {
	useServerWithAccounts(t)
	w := &mirroredChain{Chain: admission.New(harness.Release(), func(string) iter.Seq[runtime.Object] { return slices.Values([]runtime.Object{}) })}
	for i, labels := range securedNamespaces {
		labels = strings.NewReplacer("enforce", "pod-security.kubernetes.io/enforce", "warn", "pod-security.kubernetes.io/warn").Replace(labels)
		for _, doc := range parse(t, fmt.Sprintf(`---
{apiVersion: v1, kind: Namespace, metadata: {name: secured-%d, labels: {%s}}}
---
{apiVersion: v1, kind: LimitRange, metadata: {name: sizes}, spec: {limits: [{type: Container, max: {cpu: 2}}]}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}`, i, labels)) {
			w.store(t, mustType(t, doc, fmt.Sprint("secured-", i)))
		}
	}
	refusers := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*mutants/4; seed++ {
		random := rand.New(rand.NewPCG(seed, 0))
		text := randomSecuredPod(random)
		pod := mustType(t, parse(t, text)[0], fmt.Sprint("secured-", random.IntN(len(securedNamespaces)))).(*v1.Pod)
		if !strings.Contains(text, "privileged") {
			podsecurity.Fill(&pod.Spec, podsecurity.Settings(pick(random, []int{0, random.IntN(16), 15})))
		}
		ours := w.Create(pod.DeepCopy())
		// The plugins read from caches, which may lag at first.
		harness.Eventually(t, func() error {
			if _, theirs := send(t, "POST", pod, true); fmt.Sprint(theirs) != fmt.Sprint(ours) {
				return fmt.Errorf("%s\nthe server says: %v\nberth says: %v\nreplay: go test ./e2e/admission -run %s -seed %d -mutants 4", text, theirs, ours, t.Name(), seed) //nolint:errorlint // either may be nil
			}
			return nil
		})
		if refusal, ok := errors.AsType[*admission.ForbiddenError](ours); ok {
			refusers[refusal.By.Kind]++
		} else if ours == nil {
			refusers["none"]++
		}
	}
	t.Logf("refused by: %v", refusers)
	if *mutants >= 1000 && min(refusers["none"], refusers[kinds.Namespace.Name], refusers[kinds.ServiceAccount.Name]) < 20 {
		t.Error("the pods do not try every side")
	}
}

func TestAPodOlderThanItsLevelMayChangeAllButItsImages(t *testing.T) {
	w := newMirroredChain(t)
	object := func(text string) kinds.Object { return mustType(t, parse(t, text)[0], "tightened") }
	namespace := w.store(t, object("{apiVersion: v1, kind: Namespace, metadata: {name: tightened}}"))
	old := w.store(t, object("{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: a}]}}")).(*v1.Pod)

	for _, level := range []string{"strict", "restricted"} {
		labelled := namespace.DeepCopyObject().(*v1.Namespace)
		metav1.SetMetaDataLabel(&labelled.ObjectMeta, podsecurity.EnforceLabel, level)
		_, theirs := send(t, "PUT", labelled, false)
		if ours := w.Update(namespace, labelled); fmt.Sprint(theirs) != fmt.Sprint(ours) || (ours == nil) != (level == "restricted") {
			t.Fatalf("the server says: %v\nberth says: %v", theirs, ours)
		}
		w.Set(labelled)
	}
	for _, image := range []string{"b", "a"} {
		changed := old.DeepCopy()
		changed.Labels, changed.Spec.Containers[0].Image = map[string]string{"a": "b"}, image
		ours := w.Update(old, changed.DeepCopy())
		harness.Eventually(t, func() error {
			if _, theirs := send(t, "PUT", changed, true); fmt.Sprint(theirs) != fmt.Sprint(ours) || (ours == nil) != (image == "a") {
				return fmt.Errorf("image %s\nthe server says: %v\nberth says: %v", image, theirs, ours) //nolint:errorlint // either may be nil
			}
			return nil
		})
	}
}
