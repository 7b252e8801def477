package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"maps"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-sched/berth/internal/ask/explain"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/lint"
	"github.com/berth-sched/berth/internal/ask/plan"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/scheduler/devices"
	"github.com/berth-sched/berth/internal/sim"
)

type decisionJSON struct {
	Pod       string   `json:"pod,omitempty"`
	Workload  string   `json:"workload,omitempty"`
	Namespace string   `json:"namespace,omitempty"` // only where Pod is not there to give it
	Outcome   string   `json:"outcome"`
	Node      string   `json:"node,omitempty"`
	Victims   []string `json:"victims,omitempty"`
	Count     int      `json:"count,omitempty"`
	Reason    string   `json:"reason,omitempty"`
	Message   string   `json:"message,omitempty"`
	AtSeconds *int64   `json:"atSeconds,omitempty"`
	Step      int      `json:"step,omitempty"`
	// Preexisting marks what --fail-on new lets pass.
	Preexisting bool `json:"preexisting,omitempty"`
	Group       int  `json:"group,omitempty"`
}

type findingJSON struct {
	Kind        string `json:"kind"`
	Workload    string `json:"workload,omitempty"`
	Namespace   string `json:"namespace,omitempty"`
	Pod         string `json:"pod,omitempty"`
	Count       int    `json:"count,omitempty"`
	Step        int    `json:"step,omitempty"`
	Message     string `json:"message"`
	Preexisting bool   `json:"preexisting,omitempty"`
	Group       int    `json:"group"`
}

type planGroupJSON struct {
	Group       int             `json:"group"`
	Outcome     problem.Outcome `json:"outcome"`
	Resource    v1.ResourceName `json:"resource,omitempty"`
	Oversized   bool            `json:"oversized,omitempty"`
	Count       int             `json:"count"`
	Workloads   int             `json:"workloads"`
	Preexisting bool            `json:"preexisting,omitempty"`
	// The rest is about the example.
	Pod       string                `json:"pod,omitempty"`
	Workload  string                `json:"workload,omitempty"`
	Namespace string                `json:"namespace,omitempty"`
	Cause     string                `json:"cause,omitempty"`
	Message   string                `json:"message"`
	Pools     []explain.PoolRefusal `json:"pools,omitempty"`
}

type nodeJSON struct {
	Name        string          `json:"name"`
	Requests    v1.ResourceList `json:"requests"`
	Allocatable v1.ResourceList `json:"allocatable"`
	Devices     []devices.Count `json:"devices,omitempty"`
}

type stepJSON struct {
	Step         int      `json:"step"`
	Command      string   `json:"command"`
	Completed    bool     `json:"completed"`
	Output       []string `json:"output,omitempty"`
	Warnings     []string `json:"warnings,omitempty"`
	StartSeconds int64    `json:"startSeconds"`
	EndSeconds   int64    `json:"endSeconds"`
}

// planTail is all of the document that follows the decisions.
type planTail struct {
	Kubernetes string           `json:"kubernetesVersion"`
	Verdict    trial.Verdict    `json:"verdict"`
	Unjudged   []trial.Unjudged `json:"unjudged"`
	Summary    plan.Summary     `json:"summary"`
	Findings   []findingJSON    `json:"findings,omitempty"`
	Groups     []planGroupJSON  `json:"groups,omitempty"`
	Steps      []stepJSON       `json:"steps,omitempty"`
	Mistakes   []lint.Mistake   `json:"mistakes,omitempty"`
	Warnings   []string         `json:"warnings,omitempty"`
	Skipped    map[string]int   `json:"skipped,omitempty"`
	trial.Growth
	Nodes []nodeJSON `json:"nodes"`
}

func wholeSeconds(d time.Duration) int64 { return int64(d / time.Second) }

func (p Plan) decisions() iter.Seq[decisionJSON] {
	convert := func(d sim.Decision) decisionJSON {
		return decisionJSON{
			Pod: d.Namespace + "/" + d.Pod, Workload: d.Workload.String(), Outcome: string(d.Outcome),
			Node: d.Node, Victims: d.Victims, Reason: d.Reason, Message: d.Message,
		}
	}
	return func(yield func(decisionJSON) bool) {
		for _, d := range p.Cluster.Decisions() {
			entry := convert(d)
			if entry.Step = d.Step; d.At > 0 || d.Outcome == sim.Evicted {
				entry.AtSeconds = new(wholeSeconds(d.At))
			}
			if !yield(entry) {
				return
			}
		}
		for _, f := range p.Findings {
			if f.Kind != sim.NotCreated {
				continue
			}
			entry := decisionJSON{
				Workload: f.Workload.String(), Namespace: f.Workload.Namespace, Outcome: string(f.Kind),
				Count: f.Count, Message: f.Message, Preexisting: f.Preexisting, Group: f.Problem,
			}
			if f.Workload.Kind == kinds.Pod.Name {
				entry.Pod = f.Workload.Namespace + "/" + f.Workload.Name
			}
			if !yield(entry) {
				return
			}
		}
		for _, d := range p.Waiting {
			entry := convert(d.Decision)
			if entry.Preexisting, entry.Group = d.Preexisting, d.Problem; d.Outcome != sim.NotStarted {
				entry.Reason = ""
			}
			if !yield(entry) {
				return
			}
		}
	}
}

func (p Plan) tail() planTail {
	tail := planTail{
		Kubernetes: p.Cluster.Kubernetes().String(), Verdict: p.Verdict(), Unjudged: p.Unjudged, Summary: p.Summary(), Groups: p.groupsJSON(), Nodes: p.nodesJSON(),
		Mistakes: p.Mistakes, Warnings: p.Cluster.Warnings(), Skipped: manifest.CountByKind(p.Skipped), Growth: p.Growth,
	}
	for _, f := range p.Findings {
		entry := findingJSON{
			Kind: string(f.Kind), Workload: f.Workload.String(), Namespace: f.Workload.Namespace,
			Count: f.Count, Step: f.Step, Message: f.Message, Preexisting: f.Preexisting, Group: f.Problem,
		}
		if f.Pod != nil {
			entry.Pod = f.Pod.Namespace + "/" + f.Pod.Name
		}
		tail.Findings = append(tail.Findings, entry)
	}
	for i, r := range p.Results[1:] {
		tail.Steps = append(tail.Steps, stepJSON{
			Step: i + 1, Command: r.Command, Completed: len(r.Refusals) == 0, Output: r.Output, Warnings: r.Warnings,
			StartSeconds: wholeSeconds(r.Start), EndSeconds: wholeSeconds(r.End),
		})
	}
	return tail
}

func (p Plan) groupsJSON() (groups []planGroupJSON) {
	for i, g := range p.Problems {
		m := g.Example
		entry := planGroupJSON{
			Group: i + 1, Outcome: g.Outcome, Resource: g.Resource, Oversized: g.Oversized, Count: g.Pods, Workloads: len(g.Workloads()), Preexisting: g.Preexisting,
			Namespace: m.Namespace, Cause: g.Cause, Message: m.Messages[0], Pools: g.Pools,
		}
		if m.Kind == kinds.Pod.Name {
			entry.Pod = m.Namespace + "/" + m.Name
		} else if entry.Workload = m.String(); m.Pod != "" {
			entry.Pod = m.Namespace + "/" + m.Pod
		}
		groups = append(groups, entry)
	}
	return groups
}

// nodesJSON gives every node a figure for cpu, memory and pods, so that a script need not test for one.
func (p Plan) nodesJSON() []nodeJSON {
	nodes := []nodeJSON{}
	for _, obj := range p.Cluster.List(kinds.Node, "") {
		entry := nodeJSON{Name: obj.GetName(), Requests: v1.ResourceList{v1.ResourceCPU: {}, v1.ResourceMemory: {}}, Allocatable: v1.ResourceList{}}
		maps.Copy(entry.Allocatable, obj.(*v1.Node).Status.Allocatable)
		maps.Copy(entry.Requests, p.Cluster.Engine().RequestedOn(entry.Name))
		entry.Requests[v1.ResourcePods] = *resource.NewQuantity(int64(len(p.Cluster.Engine().PodsOn(entry.Name))), resource.DecimalSI)
		entry.Devices = p.Cluster.Engine().CountDevices(devices.Reached, obj.(*v1.Node))
		nodes = append(nodes, entry)
	}
	return nodes
}

// writeJSON streams the decisions, one a line, since there may be millions.
func (p Plan) writeJSON(w io.Writer) error {
	fmt.Fprintf(w, "{\n  \"version\": %d,\n  \"decisions\": [", version)
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	separator, end := "\n    ", "],"
	for d := range p.decisions() {
		text.Reset()
		text.WriteString(separator)
		if err := encoder.Encode(&d); err != nil {
			return err
		}
		if _, err := w.Write(bytes.TrimSuffix(text.Bytes(), []byte("\n"))); err != nil {
			return err
		}
		separator, end = ",\n    ", "\n  ],"
	}
	text.Reset()
	if err := Encode(&text, JSON, p.tail()); err != nil {
		return err
	}
	_, err := fmt.Fprint(w, end, string(bytes.TrimPrefix(text.Bytes(), []byte("{"))))
	return err
}

// writeYAML converts the decisions a batch at a time, since the converter needs many times their size.
func (p Plan) writeYAML(w io.Writer) error {
	const batchSize = 1000
	fmt.Fprintf(w, "version: %d\n", version)
	var batch []decisionJSON
	written := false
	flush := func() error {
		var document any = batch // A sequence is not indented under its key, so later batches just go on.
		if !written {
			document = map[string][]decisionJSON{"decisions": append([]decisionJSON{}, batch...)}
		}
		batch, written = nil, true
		return Encode(w, YAML, document)
	}
	for d := range p.decisions() {
		if len(batch) == batchSize {
			if err := flush(); err != nil {
				return err
			}
		}
		batch = append(batch, d)
	}
	if err := flush(); err != nil {
		return err
	}
	return Encode(w, YAML, p.tail())
}
