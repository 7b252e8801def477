package fix

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
)

// ownersOf words, for each object that the changes alter, who would undo that.
func ownersOf(cluster *sim.Cluster, changes []Change) (owners []string) {
	for _, c := range changes {
		refs := c.Touches
		if c.Edit != nil {
			refs = append([]kube.Ref{c.Target}, refs...)
		}
		for _, ref := range refs {
			if obj := cluster.Get(kinds.Named(ref.Kind), ref.Namespace, ref.Name); obj != nil {
				if owner := ownerOf(obj); owner != "" && !slices.Contains(owners, owner) {
					owners = append(owners, owner)
				}
			}
		}
	}
	return owners
}

// nodePoolLabels name the pool from which a provider makes a node.
var nodePoolLabels = []string{
	"karpenter.sh/nodepool", "eks.amazonaws.com/nodegroup", "cloud.google.com/gke-nodepool", "kubernetes.azure.com/agentpool",
	"kops.k8s.io/instancegroup", "doks.digitalocean.com/node-pool",
}

// ownerOf looks for the nearest owner first: an operator passes the marks of its own Helm release on to what it makes.
func ownerOf(obj kinds.Object) string {
	name, marks, notes := phrase.Object(kube.RefOf(obj)), obj.GetLabels(), obj.GetAnnotations()
	if kinds.Of(obj) == kinds.Node {
		for _, key := range nodePoolLabels {
			if pool := marks[key]; pool != "" {
				return fmt.Sprintf("Make the change in the node pool %s too, or the nodes that replace these will not have it.", pool)
			}
		}
		return ""
	}
	if owner := metav1.GetControllerOfNoCopy(obj); owner != nil {
		if owner.Kind == "CronJob" {
			return fmt.Sprintf("CronJob %s makes %s: change its jobTemplate too, or the next run has the same problem.", owner.Name, name)
		}
		return fmt.Sprintf("%s %s owns %s, and its controller will undo this: make the change in %[1]s %[2]s.", owner.Kind, owner.Name, name)
	}
	application, _, _ := strings.Cut(notes[kube.ArgoTrackingAnnotation], ":")
	switch application, manager := cmp.Or(application, marks[kube.ArgoInstanceLabel]), marks[kube.ManagedByLabel]; {
	case marks[kube.FluxHelmReleaseLabel] != "":
		return fmt.Sprintf("Flux owns %s, and will undo this: make the change in the values of HelmRelease %s.", name, marks[kube.FluxHelmReleaseLabel])
	case application != "":
		return fmt.Sprintf("Argo CD owns %s, and its next sync undoes this: make the change in the source of Application %s.", name, application)
	case marks[kube.FluxKustomizationLabel] != "":
		return fmt.Sprintf("Flux owns %s, and will undo this: make the change in the source of Kustomization %s.", name, marks[kube.FluxKustomizationLabel])
	case notes[kube.HelmReleaseAnnotation] != "":
		return fmt.Sprintf("Helm owns %s, and an upgrade can undo this: make the change in the values of release %s.", name, notes[kube.HelmReleaseAnnotation])
	case manager == "Helm":
		return fmt.Sprintf("A Helm chart renders %s, and an upgrade can undo this: make the change in its values.", name)
	case marks["addonmanager.kubernetes.io/mode"] == "Reconcile":
		return fmt.Sprintf("The cluster's add-on manager owns %s, and will undo this: make the change in your provider's settings.", name)
	case manager != "" && manager != "kubectl":
		return fmt.Sprintf("%s is managed by %s, which can undo this: make the change there.", phrase.Capitalized(name), manager)
	}
	return ""
}
