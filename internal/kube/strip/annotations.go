package strip

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// keptAnnotations matches the annotations whose values are read. Any other may hold anything: tools keep whole
// manifests and command lines in them.
var keptAnnotations = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(` + strings.Join([]string{
		`(sandbox\.)?berth\.dev/.*`,

		// Workloads and pods.
		`deployment\.kubernetes\.io/(revision|revision-history|desired-replicas|max-replicas)`,
		`deprecated\.(daemonset\.template\.generation|deployment\.rollback\.to)`,
		`batch\.kubernetes\.io/.*`,
		`controller\.kubernetes\.io/pod-deletion-cost`,
		`kubectl\.kubernetes\.io/restartedAt`,
		`kubernetes\.io/(config\.mirror|config\.source|limit-ranger)`,
		`scheduler\.alpha\.kubernetes\.io/tolerations`,
		`(container\.)?(apparmor|seccomp)\.security\.(alpha|beta)\.kubernetes\.io/.*`,

		// Storage.
		`pv\.kubernetes\.io/(bind-completed|bound-by-controller|provisioned-by|migrated-to)`,
		`volume(\.beta)?\.kubernetes\.io/(selected-node|storage-class|storage-provisioner)`,
		`volumes\.kubernetes\.io/controller-managed-attach-detach`,
		`storage\.alpha\.kubernetes\.io/migrated-plugins`,
		`storageclass(\.beta)?\.kubernetes\.io/is-default-class`,

		// Devices.
		`resource\.kubernetes\.io/(pod-claim-name|extended-resource-claim)`,

		// The tools that deploy.
		`meta\.helm\.sh/.*`,
		`helm\.sh/(hook.*|resource-policy)`,
		`argocd\.argoproj\.io/(tracking-id|hook|hook-delete-policy|sync-wave|sync-options)`,
		`kustomize\.toolkit\.fluxcd\.io/.*`,
	}, "|") + `)$`)
})

// parsedAnnotations are not read, but an API server parses them and would refuse a digest. They are those of Nodes
// and Services, so no rollout depends on them.
var parsedAnnotations = []string{
	"scheduler.alpha.kubernetes.io/preferAvoidPods",
	"service.beta.kubernetes.io/load-balancer-source-ranges",
}

func stripAnnotations(text any) any {
	annotations := text.(object)
	for _, name := range parsedAnnotations {
		delete(annotations, name)
	}
	for name, value := range annotations {
		if !keptAnnotations().MatchString(name) && !slices.Contains(disruptionHints, name) {
			annotations[name] = digestText(value)
		}
	}
	return annotations
}
