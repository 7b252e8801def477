// Package manifest turns files, folders, standard input, kustomizations and the pages of a live
// cluster into typed objects that know where they came from, and writes such objects out again.
//
// One goroutine cuts each stream into chunks of whole documents or list items (package split). Every
// core parses chunks: YAML into JSON whose lines are the file's lines (package yamljson), and JSON into
// objects (package decode), which it validates. The caller's goroutine collects them in input order.
package manifest

import (
	"fmt"
	"io"
	"iter"

	"github.com/berth-sched/berth/internal/input/manifest/limits"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/release"
)

// MaxNodes is the most nodes that an input may have.
const MaxNodes = limits.Nodes

// Options says what to read.
type Options struct {
	// Cluster yields a live cluster's lists, as JSON, a page at a time. They come before the files.
	Cluster iter.Seq2[[]byte, error]
	// Files are what -f names: files, folders, patterns, and "-" for Stdin.
	Files     []string
	Recursive bool
	Stdin     io.Reader
	// Kustomize is a folder to build, as -k does. Its objects come last.
	Kustomize string

	// Namespace is for objects that name none. Empty means "default".
	Namespace string
	// Exists, if set, reports objects that exist beyond the input. A manifest for an object that
	// exists may leave out required fields, because it is merged into that object.
	Exists func(kind *kinds.Kind, namespace, name string) bool
	// Progress, if set, is told the number of objects read so far, on the goroutine that called Read.
	Progress func(objects int)
}

// Input is what was read.
type Input struct {
	Objects  []*Object  // in input order
	Skipped  []Skipped  // by kind, and then in input order
	CronJobs []*CronJob // in input order; they count as skipped too
	Warnings []string   // one printable line each
	// Kubernetes is the release that a snapshot or a saved plan recorded, or else that of the newest kubelet, or zero.
	Kubernetes release.Number
}

// An Object is an API object and its origin. It has its apiVersion, kind and namespace filled in.
type Object struct {
	Object kinds.Object
	Kind   *kinds.Kind
	Source Source

	// Fact is true of an object that comes from a cluster: it has a uid and, if its kind has one, a
	// status. Facts have their defaults. Any other object is being applied, and has none yet.
	// Objects of both sorts share maps and slices, so none may be changed in place.
	Fact bool
	// JSON is an applied object as written, which tells an omitted field from an empty one. Its
	// lines are those of the file, from Source.Line on.
	JSON []byte
	// Configs are the ConfigMaps and Secrets that a hook's pods need, and that are among the same manifests and no hooks.
	Configs []kube.Ref
	// Listed are, for a Node, the recent kinds and autoscalers of which its source has every object. It is nil if the source does not say.
	Listed []*kinds.Kind
}

// String names the object as messages do: Deployment shop/web.
func (o *Object) String() string {
	return describe(o.Kind.Name, o.Object.GetNamespace(), o.Object.GetName())
}

func describe(kind, namespace, name string) string {
	switch {
	case name == "":
		return kind
	case namespace == "":
		return kind + " " + name
	}
	return kind + " " + namespace + "/" + name
}

// A Source is a place in the input. Line is 0 where there are no lines, as in a live cluster.
type Source struct {
	File string
	Line int
}

func (s Source) String() string {
	if s.Line == 0 {
		return s.File
	}
	return fmt.Sprintf("%s:%d", s.File, s.Line)
}
