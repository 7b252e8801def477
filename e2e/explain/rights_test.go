package explain_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/berth-sched/berth/e2e/harness"
)

// tenants has a problem of each sort, and users with the rights that tenants are commonly given.
const tenants = `
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
- {apiVersion: v1, kind: Namespace, metadata: {name: lab}}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: shop}}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: lab}}
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: none, namespace: lab}, spec: {hard: {pods: "0"}}}
- {apiVersion: v1, kind: Pod, metadata: {name: well, namespace: shop}, spec: {containers: [{name: main, image: nginx}]}}
- {apiVersion: v1, kind: Pod, metadata: {name: big, namespace: shop}, spec: {containers: [{name: main, image: nginx, resources: {requests: {cpu: 6}}}]}}
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: data, namespace: shop}
  spec: {storageClassName: fast, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
- apiVersion: v1
  kind: Pod
  metadata: {name: db, namespace: shop}
  spec: {containers: [{name: main, image: nginx}], volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web, namespace: lab}
  spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: nginx}]}}}
- apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: queue, namespace: lab}
  spec: {selector: {matchLabels: {app: queue}}, template: {metadata: {labels: {app: queue}}, spec: {containers: [{name: main, image: nginx}]}}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: nodes}
  rules: [{apiGroups: [""], resources: [nodes], verbs: [list]}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: pods}
  rules: [{apiGroups: [""], resources: [pods], verbs: [list]}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: viewers}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
  subjects: [{kind: User, name: viewer}, {kind: User, name: operator}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: operators}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nodes}
  subjects: [{kind: User, name: operator}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {name: tenants, namespace: shop}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
  subjects: [{kind: User, name: tenant}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {name: guests, namespace: shop}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pods}
  subjects: [{kind: User, name: guest}]
`

func TestExplainWithFewRights(t *testing.T) {
	cluster := harness.StartSandbox(t, "--nodes", "2")
	cluster.Apply(t, tenants)
	for _, test := range []struct {
		args, verdict string
		// says are patterns for the causes, details and reasons of the answer.
		says  []string
		fixes bool
	}{
		{"big -n shop --as tenant", "no", []string{`no node of 2 takes the pod: 2 Insufficient cpu\.`, `requests 6 cpu`, `may not list the cluster's nodes`}, false},
		{"shop/db --as tenant", "no", []string{`waits for its claim data, which is not bound: .*"fast" not found`}, false},
		{"well -n shop --as tenant", "unknown", []string{`runs on node0`}, false},
		{"-n shop --as tenant", "no", []string{`Insufficient cpu`, `claim data`, `only shop was looked at`}, false},
		{"db -n shop --as guest", "no", []string{`^The scheduler reports .*unbound immediate`, `may not list .*persistentvolumeclaims`, `may not list events`}, false},
		{"deploy/web -n lab --as viewer", "no", []string{`refuses the pods of Deployment web: exceeded quota: none`, `0 of 0 pods`}, false},
		{"sts/queue -n lab --as viewer", "no", []string{`refuses the pods of StatefulSet queue: exceeded quota: none`}, false},
		{"--as viewer", "no", []string{`Deployment web`, `StatefulSet queue`, `Insufficient cpu`}, false},
		// With the nodes it simulates, but not a pod whose volumes it cannot see.
		{"big -n shop --as operator", "no", []string{`needs 6 cpu`}, true},
		{"db -n shop --as operator", "no", []string{`waits for its claim data`, `may not list the cluster's persistentvolumes, storageclasses`}, false},
		{"db -n shop --as operator --live --node-names spare", "unknown", []string{`^The pod depends on persistentvolumes`}, false},
	} {
		t.Run(test.args, func(t *testing.T) {
			harness.Eventually(t, func() error {
				result := cluster.Berth(t, strings.Fields("explain -o json "+test.args)...)
				var answer struct {
					Verdict string
					Pods    []struct {
						Cause   string
						Details []string
						Fixes   []any
					}
					Unjudged []struct{ Reason string }
				}
				if err := json.Unmarshal([]byte(result.Stdout), &answer); err != nil || result.Status != 0 {
					return fmt.Errorf("status %d: %s", result.Status, result.Stderr)
				}
				var lines []string
				fixes := false
				for _, pod := range answer.Pods {
					lines, fixes = append(append(lines, pod.Cause), pod.Details...), fixes || len(pod.Fixes) > 0
				}
				for _, unjudged := range answer.Unjudged {
					lines = append(lines, unjudged.Reason)
				}
				for _, pattern := range test.says {
					if !regexp.MustCompile(pattern).MatchString(strings.Join(lines, "\n")) {
						return fmt.Errorf("nothing matches %q in %s", pattern, result.Stdout)
					}
				}
				if answer.Verdict != test.verdict || fixes != test.fixes {
					return fmt.Errorf("want the verdict %s, and fixes %t: %s", test.verdict, test.fixes, result.Stdout)
				}
				return nil
			})
		})
	}

	for args, want := range map[string]string{
		"web -n lab --as tenant":      "you may not list the pods of namespace lab",
		"nothing -n shop --as tenant": "there is no pod or workload nothing",
		"--as viewer --nodes 1":       "without manifests and steps, explain answers",
	} {
		if result := cluster.Berth(t, strings.Fields("explain "+args)...); result.Status != 2 || !strings.Contains(result.Stderr, want) {
			t.Errorf("%s: want status 2 and %q, got %+v", args, want, result)
		}
	}
}
