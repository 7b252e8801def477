package helm_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
)

// A randomChart is a chart's manifests, of which each revision changes, adds and drops some.
type randomChart struct {
	*rand.Rand
	// nulls are left out of a client-side release, whose upgrades drop them where an install does not.
	nulls     bool
	manifests map[string]string
}

func (c *randomChart) pick(choices ...string) string { return choices[c.IntN(len(choices))] }

// sometimes returns the text once in so many times.
func (c *randomChart) sometimes(times int, text string) string {
	if c.IntN(times) == 0 {
		return text
	}
	return ""
}

// The Deployment "scaled" leaves its replicas to others, and "data" is a claim that is in use.
var workloads = []struct{ kind, name string }{
	{"Deployment", "web"}, {"Deployment", "scaled"}, {"StatefulSet", "db"}, {"DaemonSet", "agent"},
}

const constantManifests = `apiVersion: v1
kind: ServiceAccount
metadata: {name: runner}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: once}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: app, image: app}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
---
apiVersion: v1
kind: Pod
metadata: {name: hook-test, annotations: {helm.sh/hook: test}}
spec: {restartPolicy: Never, containers: [{name: app, image: app}]}
`

// revise returns the manifests of the next revision. Only the last may have a hook that cannot run.
func (c *randomChart) revise(last bool) string {
	first := c.manifests == nil
	if first {
		c.manifests = map[string]string{"constant": constantManifests}
	}
	change := func(name, manifest string) {
		switch n := c.IntN(6); {
		case n == 0:
			delete(c.manifests, name)
		case n < 4 || first:
			c.manifests[name] = manifest
		}
	}
	for _, w := range workloads {
		change(w.name, c.workload(w.kind, w.name))
	}
	change("service", fmt.Sprintf("apiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec: {type: %s, selector: {app: web}, ports: [{name: http, port: 80}%s]}\n",
		c.pick("ClusterIP", "NodePort"), c.sometimes(2, ", {name: admin, port: 81}")))
	change("budget", fmt.Sprintf("apiVersion: policy/v1\nkind: PodDisruptionBudget\nmetadata: {name: web, annotations: {%s}}\nspec: {selector: {matchLabels: {app: web}}, %s: 1}\n",
		c.sometimes(2, "helm.sh/resource-policy: keep"), c.pick("minAvailable", "maxUnavailable")))
	for _, name := range []string{"hook-a", "hook-b"} {
		change(name, c.hook(name, last))
	}
	var all []string
	for _, name := range slices.Sorted(maps.Keys(c.manifests)) {
		all = append(all, c.manifests[name])
	}
	return strings.Join(all, "---\n")
}

func (c *randomChart) workload(kind, name string) string {
	fields := ""
	switch name {
	case "web":
		fields = fmt.Sprintf("replicas: 2, %s", c.sometimes(2, "strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 1}}, "))
	case "db":
		fields = fmt.Sprintf("replicas: %s, serviceName: db, volumeClaimTemplates: [{metadata: {name: disk}, "+
			"spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}}], ", c.pick("1", "2"))
	}
	// Whichever node is chosen, a pod runs or waits alike.
	placement := c.pick("", "tolerations: [{key: pool, operator: Exists}], ", "nodeSelector: {pool: special}, tolerations: [{key: pool, operator: Exists}], ")
	if c.IntN(6) == 0 {
		placement = "nodeSelector: {pool: special}, "
	} else if c.nulls && c.IntN(8) == 0 {
		placement = "nodeSelector: {pool: null}, "
	}
	container := c.sometimes(2, "resources: {requests: {cpu: 10m}}, ") + c.sometimes(2, "args: [--fast], ") +
		c.pick("", "env: [{name: A, value: a}], ", "env: [{name: B, value: b}, {name: A, value: a}], ") +
		c.sometimes(3, "ports: [{name: dns, containerPort: 53, protocol: UDP}, {name: dns-tcp, containerPort: 53}], ") +
		c.sometimes(3, "readinessProbe: {httpGet: {path: /, port: 80}}, ")
	return fmt.Sprintf(`apiVersion: apps/v1
kind: %s
metadata: {name: %s, labels: {%s}}
spec: {%sselector: {matchLabels: {app: %[2]s}},
  template: {metadata: {labels: {app: %[2]s, app.kubernetes.io/managed-by: Helm}, annotations: {%[5]s}},
    spec: {%s%scontainers: [{%sname: app, image: "app:%s"}%s]}}}
`, kind, name, c.sometimes(2, "tier: front"), fields, c.sometimes(2, "checksum/config: abc"),
		placement, c.sometimes(3, "serviceAccountName: runner, "), container, c.pick("1", "2"), c.sometimes(3, ", {name: proxy, image: proxy}"))
}

func (c *randomChart) hook(name string, mayBeStuck bool) string {
	annotations := fmt.Sprintf(`helm.sh/hook: "%s", helm.sh/hook-weight: "%s"%s`,
		c.pick("pre-install", "pre-upgrade", "pre-install,pre-upgrade", "post-install,post-upgrade", "post-upgrade", "pre-install,post-upgrade", "pre-delete,pre-rollback"),
		c.pick("-5", "0", "0", "10"), c.pick("", ", helm.sh/hook-delete-policy: before-hook-creation", `, helm.sh/hook-delete-policy: "before-hook-creation,hook-succeeded"`))
	spec := "restartPolicy: Never, containers: [{name: app, image: app}]"
	if mayBeStuck {
		spec += c.sometimes(3, ", nodeSelector: {pool: none}")
	}
	// Each name keeps its kind, since Helm leaves the hooks of earlier revisions.
	if name == "hook-b" {
		return fmt.Sprintf("apiVersion: v1\nkind: Pod\nmetadata: {name: %s, labels: {app: %[1]s}, annotations: {%s}}\nspec: {%s}\n", name, annotations, spec)
	}
	return fmt.Sprintf("apiVersion: batch/v1\nkind: Job\nmetadata: {name: %s, annotations: {%s}}\nspec: {template: {metadata: {labels: {app: %[1]s}}, spec: {%[3]s}}}\n",
		name, annotations, spec)
}
