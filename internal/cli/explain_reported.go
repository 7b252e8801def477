package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/berth-sched/berth/internal/ask/explain"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/explain/reported"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/input/fetch"
	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/report"
)

// asksOfClusterAsItIs reports whether nothing is to be played on top of a live cluster.
func (f *simulationFlags) asksOfClusterAsItIs() bool {
	in := &f.input
	return len(f.then)+len(in.read.Files)+len(in.releases)+in.synthetic.Nodes+len(in.synthetic.NodeNames) == 0 &&
		in.read.Kustomize == "" && in.synthetic.ControlPlane == ""
}

// unlistedKinds are those that the cluster would not list, and that --ignore-kind does not name.
func (s *simulation) unlistedKinds() (unlisted []*kinds.Kind) {
	for _, skipped := range s.allSkipped() {
		if kind := kinds.Named(skipped.Kind); kind != nil && skipped.Name == "" && skipped.Unjudged != "" {
			unlisted = append(unlisted, kind)
		}
	}
	return unlisted
}

// lackedKinds returns the unlisted kinds without which an answer about the subject would mislead.
func (s *simulation) lackedKinds(subject kube.Ref) []*kinds.Kind {
	unlisted := s.unlistedKinds()
	if len(unlisted) == 0 {
		return nil
	}
	c := reported.New(reported.Input{Objects: objectsOf(s.objects), Unlisted: unlisted})
	if subject == (kube.Ref{}) {
		return c.Lacks(nil)
	}
	return c.Lacks(readingsOf(subject, s.namespace))
}

func objectsOf(read []*manifest.Object) []kinds.Object {
	objects := make([]kinds.Object, len(read))
	for i, o := range read {
		objects[i] = o.Object
	}
	return objects
}

// A reportReader reads what a cluster reports about its pods, and notes what it may not.
type reportReader struct {
	cluster  *fetch.Cluster
	unjudged []trial.Unjudged
	eventErr error
}

// explainReported answers without a simulation, for a user who may not list the lacked kinds.
func (f *inquiryFlags) explainReported(ctx context.Context, streams genericiooptions.IOStreams, subject kube.Ref, lacked []*kinds.Kind) error {
	cluster, namespace, err := f.input.connection.connect(ctx)
	if err != nil {
		return err
	}
	r, namespace := &reportReader{cluster: cluster}, cmp.Or(f.input.read.Namespace, namespace)
	var result report.Explanation
	var groups []explain.ProblemGroup
	if subject == (kube.Ref{}) {
		result.Pods, groups, err = r.stuck(ctx, namespace)
	} else {
		result.Pods, err = r.explain(ctx, readingsOf(subject, namespace))
	}
	if err := cmp.Or(err, r.eventErr); err != nil {
		return err
	}
	result.Unjudged = slices.Insert(trial.Distinct(r.unjudged), 0,
		notListed(lacked, "this is only what the cluster itself reports: berth has checked no node, and offers no fix since it can prove none"))
	for _, g := range groups {
		if err := result.AddGroup(streams.Out, f.output, g); err != nil {
			return err
		}
	}
	if len(groups) > 0 && f.output == report.Text {
		result.Pods = nil // The groups stand for them.
	}
	return result.Write(streams.Out, f.output)
}

// notListed makes one entry of several kinds, under the first.
func notListed(unlisted []*kinds.Kind, consequence string) trial.Unjudged {
	var resources []string
	for _, kind := range unlisted {
		resources = append(resources, kind.Resource)
	}
	return trial.Unjudged{Kind: unlisted[0].Name, Reason: fmt.Sprintf("you may not list the cluster's %s, so %s", strings.Join(resources, ", "), consequence)}
}

// stuck looks in every namespace if it may, and otherwise in the user's own.
func (r *reportReader) stuck(ctx context.Context, namespace string) ([]explain.Diagnosis, []explain.ProblemGroup, error) {
	c, err := r.read(ctx, "")
	if _, denied := errors.AsType[*fetch.DeniedError](err); denied {
		r.unjudged = append(r.unjudged, trial.Unjudged{Kind: kinds.Pod.Name, Reason: "you may not list the pods of all namespaces, so only " + namespace + " was looked at"})
		c, err = r.read(ctx, namespace)
	}
	if err != nil {
		return nil, nil, err
	}
	diagnoses, groups := c.Stuck()
	return diagnoses, groups, nil
}

// explain takes the first reading that names something.
func (r *reportReader) explain(ctx context.Context, readings []kube.Ref) ([]explain.Diagnosis, error) {
	var denial, notFound error
	for _, ref := range readings {
		r.unjudged = nil
		c, err := r.read(ctx, ref.Namespace)
		if _, denied := errors.AsType[*fetch.DeniedError](err); denied {
			denial = cmp.Or(denial, err)
			continue
		} else if err != nil {
			return nil, err
		}
		d, found := c.Explain(ref)
		if !found {
			kind := strings.ToLower(cmp.Or(ref.Kind, "pod or workload"))
			notFound = cmp.Or(notFound, fmt.Errorf("there is no %s %s that you may read in namespace %s", kind, ref.Name, ref.Namespace))
			continue
		}
		if d.Outcome == problem.Scheduled || d.Outcome == problem.Idle {
			r.unjudged = append(r.unjudged, trial.Unjudged{
				Kind: d.Ref.Kind, Namespace: d.Ref.Namespace, Name: d.Ref.Name, Reason: "it reports nothing amiss, but its nodes were not checked",
			})
		}
		return []explain.Diagnosis{d}, nil
	}
	return nil, cmp.Or(notFound, denial)
}

func (r *reportReader) read(ctx context.Context, namespace string) (*reported.Cluster, error) {
	clear(r.cluster.Unlisted)
	read, err := manifest.Read(ctx, manifest.Options{Cluster: r.cluster.PagesIn(ctx, namespace, reported.Kinds)})
	if denied, ok := errors.AsType[*fetch.DeniedError](err); ok {
		return nil, fmt.Errorf("you may not list the pods of namespace %s; name one of your own with -n: %w", namespace, denied)
	} else if err != nil {
		return nil, err
	}
	input := reported.Input{Objects: objectsOf(read.Objects), Events: func(namespace string) []v1.Event { return r.events(ctx, namespace) }}
	input.Unlisted = slices.DeleteFunc(slices.Clone(reported.Kinds), func(kind *kinds.Kind) bool { return r.cluster.Unlisted[kind] == "" })
	if len(input.Unlisted) > 0 {
		r.unjudged = append(r.unjudged, notListed(input.Unlisted, "what they report is missing"))
	}
	return reported.New(input), nil
}

func (r *reportReader) events(ctx context.Context, namespace string) []v1.Event {
	events, err := r.cluster.Events(ctx, namespace)
	if apierrors.IsForbidden(err) {
		r.unjudged = append(r.unjudged, trial.Unjudged{Kind: "Event", Reason: "you may not list events, which may tell more"})
	} else if err != nil {
		r.eventErr = fmt.Errorf("cannot list the events of namespace %s: %w", namespace, err)
	}
	return events
}
