package fix

import (
	"slices"
	"strconv"
	"strings"

	"github.com/mattn/go-shellwords"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/ask/internal/podspec"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/text/printable"
)

// A Command is one step of a fix.
type Command struct {
	Verb  string   // with the kind, if kubectl takes that as a word of its own: "uncordon", "delete pod"
	Names []string // of the objects that it acts on
	Args  []string
	// Namespace is always written if there is one, since the user's context may have another.
	Namespace string
	// Connection has the flags that point kubectl at the cluster for which the fix was found.
	Connection []string
	// Like names the model of the nodes that the step adds, if it does.
	Like string
	// Remark marks a step that berth plays and that is not for kubectl. It says how that happens in a real cluster.
	Remark string
}

// String returns a command line that is safe to paste into a shell.
func (c Command) String() string {
	words := slices.Concat(strings.Fields(c.Verb), c.Names, c.Args)
	if c.Remark != "" {
		return printable.Command(words...)
	}
	if c.Namespace != "" {
		words = append(words, "-n", c.Namespace)
	}
	return printable.Command(slices.Concat([]string{"kubectl"}, words, c.Connection)...)
}

// MarshalText makes the command line the JSON form of a command.
func (c Command) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// OnObject returns a command that names its object as kind/name.
func OnObject(verb string, ref kube.Ref, args ...string) Command {
	return Command{Verb: verb, Names: []string{kubectlName(ref)}, Args: args, Namespace: ref.Namespace}
}

func kubectlName(ref kube.Ref) string { return strings.ToLower(ref.Kind) + "/" + ref.Name }

// OnPods returns a command on some pods of one namespace.
func OnPods(verb string, pods []*v1.Pod, args ...string) Command {
	return Command{Verb: verb + " pod", Names: podspec.Names(pods), Args: args, Namespace: pods[0].Namespace}
}

// DeleteUnscheduled returns the command that deletes those pods with some labels that have no node.
func DeleteUnscheduled(namespace string, selector labels.Set) Command {
	return Command{Verb: "delete pod", Args: []string{"-l", selector.String(), "--field-selector", "spec.nodeName="}, Namespace: namespace}
}

// AddNodes returns the step that adds nodes like one that exists. The flags say how they differ from it.
func AddNodes(n int, like string, flags ...string) Command {
	return Command{Verb: "add nodes", Args: append([]string{strconv.Itoa(n), "--like", like}, flags...), Like: like, Remark: "where your nodes come from"}
}

// Again returns a step that the user gave, in the form that kubectl takes and with more flags.
func Again(line string, flags []string) (Command, error) {
	words, err := shellwords.Parse(line)
	for len(words) > 0 && slices.Contains([]string{"$", "kubectl", "k"}, words[0]) {
		words = words[1:]
	}
	again := Command{Args: append(words, flags...)}
	if len(words) > 0 && words[0] == "roll" {
		again.Remark = "with the tool that upgrades your nodes"
	}
	return again, err
}
