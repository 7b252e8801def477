package admission_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/e2e/harness"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/admission"
)

var quotaSpecs = []string{
	`{hard: {pods: 6, requests.cpu: 1200m, limits.memory: 2Gi}}`,
	`{hard: {count/pods: 7, requests.example.com/gpu: 2, requests.ephemeral-storage: 2Gi}}`,
	`{hard: {pods: 1}, scopes: [BestEffort]}`,
	`{hard: {cpu: 900m}, scopes: [NotBestEffort, NotTerminating]}`,
	`{hard: {pods: 1}, scopes: [Terminating]}`,
	`{hard: {pods: 1}, scopes: [CrossNamespacePodAffinity]}`,
	`{hard: {pods: 2}, scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [usual]}]}}`,
	`{hard: {pods: 1}, scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: NotIn, values: [usual]}]}}`,
	`{hard: {persistentvolumeclaims: 3, standard.storageclass.storage.k8s.io/requests.storage: 3Gi}}`,
	`{hard: {count/replicasets.apps: 1, services.nodeports: 1}}`,
}

func randomObject(random *rand.Rand, name string) string {
	const rest = `{apiVersion: %s, kind: %s, metadata: {name: %s}, spec: {%s}}`
	switch random.IntN(10) {
	case 0, 1:
		return fmt.Sprintf(rest, "v1", "PersistentVolumeClaim", name, "accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}, "+
			pick(random, []string{"", "storageClassName: fast"}))
	case 2:
		return fmt.Sprintf(rest, "apps/v1", "ReplicaSet", name,
			"selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}")
	case 3:
		return fmt.Sprintf(rest, "v1", "Service", name, "type: NodePort, ports: [{port: 80}]")
	}
	resources := pick(random, []string{
		"", "requests: {cpu: 300m}", "limits: {cpu: 400m, memory: 512Mi}", "limits: {cpu: 100m, memory: 1Gi, example.com/gpu: 1, ephemeral-storage: 1Gi}",
	})
	extra := pick(random, []string{
		"", "priorityClassName: polite", "activeDeadlineSeconds: 60", "runtimeClassName: kata", "initContainers: [{name: init, image: a}]",
		"affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, namespaces: [other]}]}}",
	})
	return fmt.Sprintf(rest, "v1", "Pod", name, "containers: [{name: app, image: a, resources: {"+resources+"}}], "+extra)
}

// Objects come and go under each quota. berth refuses the same ones in the same words, and counts as the quota controller does.
func TestQuotasRefuseAndCountAsTheServers(t *testing.T) {
	w := newMirroredChain(t)
	for i, spec := range quotaSpecs {
		random, namespace := rand.New(rand.NewPCG(*firstSeed, uint64(i))), fmt.Sprint("quota-", i)
		object := func(text string) kinds.Object { return mustType(t, parse(t, text)[0], namespace) }
		w.store(t, object("{apiVersion: v1, kind: Namespace, metadata: {name: "+namespace+"}}"))
		last := w.store(t, object(randomObject(random, "before-the-quota")))
		quota := w.store(t, object("{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: "+spec+"}")).(*v1.ResourceQuota)
		refusals := 0
		for n := range 40 {
			awaitSameUse(t, w, quota)
			obj := object(randomObject(random, fmt.Sprint("object-", n)))
			ours := w.Create(obj.DeepCopyObject())
			// The plugin reads quotas from a cache, which may lag behind what the controller has written.
			harness.Eventually(t, func() error {
				if _, theirs := send(t, "POST", obj, true); fmt.Sprint(theirs) != fmt.Sprint(ours) {
					return fmt.Errorf("seed %d, quota %s\nthe server says: %v\nberth says: %v", *firstSeed, spec, theirs, ours) //nolint:errorlint // either may be nil
				}
				return nil
			})
			if _, byQuota := errors.AsType[*admission.QuotaError](ours); !byQuota {
				last = w.store(t, obj)
			} else if refusals++; last != nil && refusals%3 == 0 {
				if _, err := send(t, "DELETE", last, false); err != nil {
					t.Fatal(err)
				}
				w.Remove(last)
				last = nil
			}
		}
		if refusals == 0 {
			t.Errorf("the quota %s refused nothing", spec)
		}
	}
}

func awaitSameUse(t *testing.T, w *mirroredChain, quota *v1.ResourceQuota) {
	t.Helper()
	harness.Eventually(t, func() error {
		counted, err := send(t, "GET", quota, false)
		if err != nil {
			return err
		}
		if diff := cmp.Diff(counted.(*v1.ResourceQuota).Status, w.QuotaStatus(quota)); diff != "" {
			return fmt.Errorf("the status differs (-server +berth):\n%s", diff)
		}
		return nil
	})
}
