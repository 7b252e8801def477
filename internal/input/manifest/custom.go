package manifest

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/google/uuid"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/input/manifest/jsoncursor"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// customWorkload is what a custom resource such as an Argo Rollout has in common with a Deployment.
type customWorkload struct {
	Spec struct {
		Replicas *int32 `json:"replicas"`
		Template struct {
			Metadata metav1.ObjectMeta `json:"metadata"`
			Spec     json.RawMessage   `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
}

// unread handles an object of a kind that berth does not read. If it has replicas and a pod template, its pods are placed.
func (p *parser) unread(head header, text []byte, source Source) entry {
	skipped := skip(head, p.namespace)
	if skipped.GroupKind == verticalAutoscaler {
		return entry{skipped: skipVerticalAutoscaler(skipped, text)}
	}
	if config := configOf(head, text, p.namespace); config != nil {
		return entry{skipped: skipped, config: config}
	}
	if cronJob := cronJobOf(head, text, p.namespace, source); cronJob != nil {
		return entry{skipped: skipped, cronJob: cronJob}
	}
	if skipped.Unjudged != "" {
		skipped.Labels = ownLabels(text)
	}
	var custom customWorkload
	if skipped.Unjudged == "" || skipped.Fact || json.Unmarshal(text, &custom) != nil || custom.Spec.Replicas == nil || custom.Spec.Template.Spec == nil {
		return entry{skipped: skipped}
	}
	head.namespace = skipped.Namespace
	set, err := custom.replicaSet(head)
	if err != nil {
		return entry{skipped: skipped}
	}
	e := p.object(readHeader(&jsoncursor.Cursor{Text: set}), set, source)
	if errs := slices.Concat(e.errs, e.incomplete); len(errs) > 0 {
		// Its operator may well accept the template, and complete it.
		skipped.Unjudged = fmt.Sprintf("its pods are not placed, because its template is not that of a whole pod: %s: %v", errs[0].Field, errs[0].Err)
		return entry{skipped: skipped}
	}
	skipped.Count, skipped.Unjudged = 0, "its pods are placed, but its rollout strategy and all else that its operator does are not played"
	e.skipped = skipped
	return e
}

// ownLabels returns those in an object's metadata, or nil if they cannot be read.
func ownLabels(text []byte) map[string]string {
	var object struct {
		Metadata struct {
			Labels labels.Set `json:"labels"`
		} `json:"metadata"`
	}
	object.Metadata.Labels = labels.Set{}
	if json.Unmarshal(text, &object) != nil {
		return nil
	}
	return object.Metadata.Labels
}

// replicaSet returns the manifest of a ReplicaSet that the resource controls. Another template gives another name.
func (w customWorkload) replicaSet(head header) ([]byte, error) {
	// Going through a map sorts the keys, so that their order in the file does not change the hash.
	var spec map[string]any
	if err := json.Unmarshal(w.Spec.Template.Spec, &spec); err != nil {
		return nil, err
	}
	meta := w.Spec.Template.Metadata
	identity := fmt.Sprintf("%s/%s/%s/%s", head.Group(), head.Kind, head.namespace, head.name)
	content, err := json.Marshal([]any{identity, meta, spec})
	if err != nil {
		return nil, err
	}
	hash := fmt.Sprintf("%.5x", sha256.Sum256(content))
	own := labels.Set{kube.CustomWorkloadLabel: hash}
	meta.Labels = labels.Merge(meta.Labels, own)
	owner := metav1.OwnerReference{APIVersion: head.APIVersion, Kind: head.Kind, Name: head.name, Controller: new(true)}
	owner.UID = types.UID(uuid.NewSHA1(uuid.Nil, []byte(identity)).String())
	return json.Marshal(map[string]any{
		"apiVersion": kinds.ReplicaSet.APIVersion, "kind": kinds.ReplicaSet.Name,
		"metadata": metav1.ObjectMeta{Namespace: head.namespace, Name: head.name + "-" + hash, Labels: own, OwnerReferences: []metav1.OwnerReference{owner}},
		"spec": map[string]any{
			"replicas": w.Spec.Replicas, "selector": metav1.LabelSelector{MatchLabels: own},
			"template": map[string]any{"metadata": meta, "spec": spec},
		},
	})
}
