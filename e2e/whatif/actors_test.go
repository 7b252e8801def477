package whatif_test

import (
	"fmt"
	"strings"
)

// The workloads in this file meet what acts on a pod besides its controller and the scheduler.

// curedImage is the image with which the pods of the workload "broken" run.
const curedImage = "cured"

// brokenWorkload has pods that never run. No manifest could tell a plan that, so it is there before the first snapshot.
func (w *randomCluster) brokenWorkload() string {
	kind, fields := "Deployment", w.strategy()
	if w.IntN(3) == 0 {
		kind, fields = "StatefulSet", w.pick("", "podManagementPolicy: Parallel, ")
	}
	w.broken = strings.ToLower(kind) + "/broken"
	reason := w.pick("ImagePullBackOff", "ImagePullBackOff", "CrashLoopBackOff")
	return strings.Replace(workload(kind, "default", "broken", "replicas: 2, "+fields, w.podSpec("plenty", w.node(), "")),
		"template: {metadata: {", "template: {metadata: {annotations: {sandbox.berth.dev/waiting-reason: "+reason+"}, ", 1) +
		// It allows no eviction, so that it does not matter which pod a drain tries first.
		"\n---\n{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: broken}, spec: {maxUnavailable: 0, selector: {matchLabels: {app: broken}}}}"
}

func (w *randomCluster) brokenStep() string {
	return w.pick(
		fmt.Sprintf("scale %s --replicas=%d", w.broken, 1+w.IntN(3)),
		fmt.Sprintf("patch %s %s", w.broken, w.newTemplate(w.pick("", w.newHome()))),
		"delete pods --wait=false -l app=broken",
		fmt.Sprintf(`patch %s -p '{"spec":{"template":{"metadata":{"labels":{"rev":"%s"},"annotations":null},"spec":{"containers":[{"name":"app","image":"%[2]s"}]}}}}'`, w.broken, curedImage),
	)
}

// storeVolume can be attached to any node, and to one at a time.
const storeVolume = `{apiVersion: v1, kind: PersistentVolume, metadata: {name: store}, spec: {accessModes: [ReadWriteOnce],
  capacity: {storage: 1Gi}, csi: {driver: disk.example.com, volumeHandle: store}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: store}, spec: {accessModes: [ReadWriteOnce],
  storageClassName: "", volumeName: store, resources: {requests: {storage: 1Gi}}}}`

func (w *randomCluster) storeWorkload() string {
	spec := w.podSpec("plenty", w.node(), "volumes: [{name: data, persistentVolumeClaim: {claimName: store}}], ")
	return workload("Deployment", "default", "store", fmt.Sprintf("replicas: %d, %s", 1+w.IntN(2), w.strategy()),
		strings.Replace(spec, "image: app, ", "image: app, volumeMounts: [{name: data, mountPath: /data}], ", 1))
}

func (w *randomCluster) storeStep() string {
	return w.pick(
		fmt.Sprintf("scale deploy/store --replicas=%d", w.IntN(5)),
		"patch deploy/store "+w.newTemplate(w.newHome()),
		"patch deploy/store "+w.newTemplate(w.newHome()),
		fmt.Sprintf(`patch deploy/store -p '{"spec":{"strategy":{"type":"RollingUpdate","rollingUpdate":{"maxSurge":1,"maxUnavailable":%s}}}}'`, w.pick("0", "1", `"100%"`)),
		"delete pods --wait=false -l app=store",
	)
}

// guarded is the namespace whose Pod Security level and service account come and go.
const guarded = "guarded"

const account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: runner, namespace: " + guarded + "}}"

// guardedWorkloads meet every level, but for what hostPID and runAsNonRoot make of them.
func (w *randomCluster) guardedWorkloads() string {
	spec := func() string {
		extra := fmt.Sprintf("serviceAccountName: %s, hostPID: %s, securityContext: {runAsNonRoot: %s, seccompProfile: {type: RuntimeDefault}}, ",
			w.pick("runner", "runner", "default"), w.pick("true", "false"), w.pick("true", "false"))
		return strings.Replace(w.podSpec("plenty", w.node(), extra), "image: app, ", "image: app, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}, ", 1)
	}
	return strings.Join([]string{
		workload("Deployment", guarded, "front", "replicas: 2, "+w.strategy(), spec()),
		workload("StatefulSet", guarded, "queue", "replicas: 2, ", spec()),
		workload("DaemonSet", guarded, "probe", "", spec()),
	}, "\n---\n")
}

func (w *randomCluster) guardedStep() string {
	const level = "label namespace " + guarded + " --overwrite pod-security.kubernetes.io/enforce"
	patch := "patch -n " + guarded + " " + w.pick("deploy/front", "sts/queue", "ds/probe") + " "
	return w.pick(
		level+w.pick("=baseline", "=restricted"),
		level+w.pick("=baseline", "=restricted", "=privileged", "-"),
		"apply -f "+w.accountFile,
		"delete serviceaccount runner -n "+guarded,
		patch+w.newTemplate(fmt.Sprintf(`"serviceAccountName":%q`, w.pick("runner", "default"))),
		patch+w.newTemplate(fmt.Sprintf(`"hostPID":%s,"securityContext":{"runAsNonRoot":%s}`, w.pick("true", "false"), w.pick("true", "false"))),
		fmt.Sprintf("scale -n %s %s --replicas=%d", guarded, w.pick("deploy/front", "sts/queue"), w.IntN(5)),
		"delete pods --wait=false --all -n "+guarded,
	)
}

// shardsJob is an Indexed Job that may fail. Its parallelism stays, since a tie would decide which index goes.
func (w *randomCluster) shardsJob() string {
	fields := fmt.Sprintf("completionMode: Indexed, completions: 3, parallelism: %d, ", 2+w.IntN(2))
	actions := []string{"Ignore", "Count", "FailJob"}
	if w.IntN(4) > 0 {
		fields += fmt.Sprintf("backoffLimitPerIndex: %d, %s", w.IntN(3), w.pick("", "maxFailedIndexes: 0, ", "maxFailedIndexes: 1, ", "maxFailedIndexes: 2, "))
		actions = append(actions, "FailIndex")
	} else {
		fields += fmt.Sprintf("backoffLimit: %d, ", w.IntN(4))
	}
	var rules []string
	for range w.IntN(3) {
		rules = append(rules, fmt.Sprintf("{action: %s, %s}", w.pick(actions...), w.pick("onPodConditions: [{type: DisruptionTarget}]",
			"onPodConditions: [{type: DisruptionTarget}]", "onExitCodes: {operator: In, values: [143]}", "onExitCodes: {operator: NotIn, values: [143]}")))
	}
	if len(rules) > 0 {
		fields += "podFailurePolicy: {rules: [" + strings.Join(rules, ", ") + "]}, "
	} else {
		fields += "podReplacementPolicy: " + w.pick("Failed", "TerminatingOrFailed") + ", "
	}
	return workload("Job", "default", "shards", fields, w.podSpec("plenty", w.node(), "restartPolicy: Never, "))
}

func (w *randomCluster) shardsStep() string {
	const remove = "delete pods --wait=false -l app=shards"
	return w.pick(
		fmt.Sprintf("%s,batch.kubernetes.io/job-completion-index=%d", remove, w.IntN(2)),
		fmt.Sprintf("%s,batch.kubernetes.io/job-completion-index=%d", remove, w.IntN(3)),
		remove,
		fmt.Sprintf(`patch job/shards -p '{"spec":{"suspend":%s}}'`, w.pick("true", "false", "false")),
		w.pick("delete job shards", "apply -f "+w.shardsFile, "apply -f "+w.shardsFile),
	)
}
