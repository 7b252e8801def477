package step

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/text/suggest"
)

// A verb declares its flags, and returns the function that reads its arguments once they are parsed.
type verb func(*command) func(args []string) (action, error)

var verbs = map[string]verb{
	"add nodes":             addNodesVerb,
	"annotate":              annotateVerb,
	"apply":                 applyVerb,
	"autoscale":             autoscaleVerb,
	"cordon":                cordonVerb(true),
	"create":                createVerb,
	"create deployment":     createDeploymentVerb,
	"create job":            createJobVerb,
	"create namespace":      createEmptyVerb[*v1.Namespace],
	"create pdb":            createBudgetVerb,
	"create priorityclass":  createPriorityClassVerb,
	"create quota":          createQuotaVerb,
	"create serviceaccount": createEmptyVerb[*v1.ServiceAccount],
	"delete":                deleteVerb,
	"drain":                 drainVerb,
	"label":                 labelVerb,
	"lose":                  loseVerb,
	"patch":                 patchVerb,
	"peak":                  peakVerb,
	"replace":               replaceVerb,
	"roll nodes":            rollNodesVerb,
	"rollout pause":         pauseVerb(true),
	"rollout restart":       restartVerb,
	"rollout resume":        pauseVerb(false),
	"rollout undo":          undoVerb,
	"run":                   runVerb,
	"scale":                 scaleVerb,
	"set image":             setImageVerb,
	"set resources":         setResourcesVerb,
	"taint":                 taintVerb,
	"uncordon":              cordonVerb(false),
}

var aliases = map[string]string{
	"add no":                     "add nodes",
	"add node":                   "add nodes",
	"create deploy":              "create deployment",
	"create ns":                  "create namespace",
	"create pc":                  "create priorityclass",
	"create poddisruptionbudget": "create pdb",
	"create resourcequota":       "create quota",
	"roll no":                    "roll nodes",
	"roll node":                  "roll nodes",
	"create sa":                  "create serviceaccount",
}

const (
	insteadOfGet      = "only reads: leave it out, since berth plan ends with the workloads and nodes; add -o wide for each pod, or --save FILE for the objects"
	insteadOfDescribe = "only reads: leave it out, and run berth explain POD or berth explain KIND/NAME with the same input and steps"
	insteadOfWait     = "only waits: leave it out, since the cluster settles after each step, and berth plan reports what does not run"
	insteadOfExec     = "needs a container, and none runs in a plan; berth explain POD says why a pod is where it is, or nowhere"
	insteadOfQuery    = "only reads, and a step changes the cluster: leave it out"
)

// notSteps are kubectl's commands that a plan has no use for, each with what to type instead.
var notSteps = map[string]string{
	"get": insteadOfGet, "top": insteadOfGet,
	"describe": insteadOfDescribe, "events": insteadOfDescribe,
	"wait": insteadOfWait, "rollout status": insteadOfWait,
	"logs": insteadOfExec, "exec": insteadOfExec, "attach": insteadOfExec, "cp": insteadOfExec, "port-forward": insteadOfExec, "debug": insteadOfExec,
	"api-resources": insteadOfQuery, "api-versions": insteadOfQuery, "auth": insteadOfQuery, "cluster-info": insteadOfQuery,
	"explain": insteadOfQuery, "rollout history": insteadOfQuery, "version": insteadOfQuery,
	"config":    "is about your kubeconfig: give berth --context or -n instead",
	"diff":      "only reads: use apply as the step, and berth plan says what it changes",
	"kustomize": "only prints: use apply -k FOLDER as the step",
	"edit":      "needs an editor: use patch as the step, or apply -f with the changed manifest",
}

// findVerb takes one or two words, before and between which kubectl's own flags may stand.
func (c *command) findVerb(words []string) (verb, []string, error) {
	c.flags.SetInterspersed(false)
	if err := c.flags.Parse(words); err != nil {
		return nil, nil, c.flagError(err)
	}
	name := ""
	if words = c.flags.Args(); len(words) > 0 {
		name, words = words[0], words[1:]
	}
	// After a verb that can stand alone, as create can, an unknown flag is one of that verb's own.
	if len(subcommandsOf(name)) > 0 && c.flags.Parse(words) == nil && c.flags.NArg() > 0 {
		name, words = name+" "+c.flags.Arg(0), c.flags.Args()[1:]
	}
	if alias, ok := aliases[name]; ok {
		name = alias
	}
	if found, ok := verbs[name]; ok {
		return found, words, nil
	}
	return nil, nil, notAStep(name)
}

// subcommandsOf returns the steps of two words that start with this one.
func subcommandsOf(word string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(verbs)), func(name string) bool { return !strings.HasPrefix(name, word+" ") })
}

func notAStep(name string) error {
	if instead, ok := notSteps[name]; ok {
		return fmt.Errorf("%q is not a step; it %s", name, instead)
	}
	first, _, _ := strings.Cut(name, " ")
	names := slices.Sorted(maps.Keys(verbs))
	meant := suggest.InParentheses(name, names)
	switch related := subcommandsOf(first); {
	case first == "create" && meant == "":
		return fmt.Errorf("%q is not a step; have kubectl write the manifest, with --dry-run=client -o yaml, and use create -f FILE", name)
	case len(related) > 0:
		return fmt.Errorf("%q is not a step%s; berth plays %s", name, meant, strings.Join(related, ", "))
	}
	return fmt.Errorf("%q is not a step%s; the steps are %s", name, meant, strings.Join(names, ", "))
}
