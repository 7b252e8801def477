package step

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/defaults"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/validation"
)

// maxRequestBytes is the API server's limit on a request, and on what a JSON patch may copy.
const maxRequestBytes = 3 << 20

func init() { jsonpatch.AccumulatedCopySizeLimit = maxRequestBytes }

// A patcher changes the JSON of an object.
type patcher func(kind *kinds.Kind, current []byte) ([]byte, error)

func patchVerb(c *command) func([]string) (action, error) {
	chosen := c.targetFlags().withFiles()
	text := c.flags.StringP("patch", "p", "", "")
	file := c.flags.String("patch-file", "", "")
	format := c.flags.String("type", "strategic", "")
	subresource := c.flags.String("subresource", "", "")
	return func(args []string) (action, error) {
		store, allowed := update, []*kinds.Kind(nil)
		if *subresource == "status" {
			store, allowed = updateNodeStatus, []*kinds.Kind{kinds.Node}
		} else if *subresource != "" {
			return nil, fmt.Errorf("berth does not play --subresource=%s, only a node's status", *subresource)
		}
		t, err := chosen.parse(args, allowed...)
		if err != nil {
			return nil, err
		}
		body, err := patchBody(*text, *file)
		if err != nil {
			return nil, err
		}
		patch, err := newPatcher("--type", strings.ToLower(*format), body, t.allKinds())
		return func(s *session) {
			s.each(t, func(live kinds.Object) {
				changed := false
				patched, err := transform(live, func(current []byte) ([]byte, error) { return patch(kinds.Of(live), current) })
				if err == nil {
					changed, err = store(s.Cluster, live, patched)
				}
				s.report(live, choose(changed, "patched", "patched (no change)"), err)
			})
		}, err
	}
}

func choose[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

// patchBody returns JSON for a patch that may be written in YAML.
func patchBody(text, file string) ([]byte, error) {
	if (text == "") == (file == "") {
		return nil, errors.New("must specify one of --patch and --patch-file, containing the contents of the patch")
	}
	body := []byte(text)
	if file != "" {
		if info, err := os.Stat(file); err == nil && (!info.Mode().IsRegular() || info.Size() > maxRequestBytes) {
			return nil, fmt.Errorf("%s is not a file of at most 3 MiB, the API server's limit", file)
		}
		var err error
		if body, err = os.ReadFile(file); err != nil {
			return nil, err
		}
	}
	converted, err := yaml.ToJSON(body)
	if err != nil {
		return nil, fmt.Errorf("unable to parse the patch: %w", err)
	}
	return converted, nil
}

// newPatcher reads a patch in a format that was chosen with the given flag.
func newPatcher(flag, format string, body []byte, targets []*kinds.Kind) (patcher, error) {
	switch format {
	case "json":
		operations, err := jsonpatch.DecodePatch(body)
		if err != nil {
			return nil, fmt.Errorf(`a patch of %s=json is a list, such as [{"op": "remove", "path": "/spec/taints"}]`, flag)
		}
		return func(_ *kinds.Kind, current []byte) ([]byte, error) { return operations.Apply(current) }, checkOperations(operations)
	case "merge":
		return func(_ *kinds.Kind, current []byte) ([]byte, error) { return jsonpatch.MergePatch(current, body) }, checkFields(flag, body, targets)
	case "strategic":
		if i := slices.IndexFunc(targets, func(kind *kinds.Kind) bool { return kind.Custom }); i >= 0 {
			return nil, fmt.Errorf("a %s is a custom resource, which takes no strategic merge patch; add %s=merge", targets[i], flag)
		}
		return func(kind *kinds.Kind, current []byte) ([]byte, error) {
			return strategicpatch.StrategicMergePatch(current, body, kind.New())
		}, checkFields(flag, body, targets)
	}
	return nil, fmt.Errorf("%s must be one of [json merge strategic], not %q", flag, format)
}

func checkOperations(operations jsonpatch.Patch) error {
	for i, operation := range operations {
		_, err := operation.Path()
		switch _, hasValue := operation["value"]; operation.Kind() {
		case "remove":
		case "add", "replace", "test":
			if !hasValue {
				err = errors.New("it has no value")
			}
		case "move", "copy":
			_, errFrom := operation.From()
			err = errors.Join(err, errFrom)
		default:
			err = errors.New("op must be add, remove, replace, move, copy or test")
		}
		if err != nil {
			return fmt.Errorf("operation %d of the patch: %w", i+1, err)
		}
	}
	return nil
}

// checkFields refuses a misspelt field. The server only warns of it, and a plan that went on would give a wrong answer.
func checkFields(flag string, body []byte, targets []*kinds.Kind) error {
	var fields map[string]any
	if err := json.Unmarshal(body, &fields); err != nil {
		return fmt.Errorf("the patch must be an object, or a list with %s=json: %w", flag, err)
	}
	dropDirectives(fields)
	plain, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	for _, kind := range targets {
		partial, err := manifest.DecodeKnown(kind, plain)
		if err == nil {
			err = validation.CheckLimits(partial).ToAggregate()
		}
		if err != nil {
			return fmt.Errorf("the patch: %w", err)
		}
	}
	return nil
}

// dropDirectives removes $patch, $retainKeys and the other directives of a strategic merge patch.
func dropDirectives(value any) {
	switch v := value.(type) {
	case map[string]any:
		for key, member := range v {
			if strings.HasPrefix(key, "$") {
				delete(v, key)
			}
			dropDirectives(member)
		}
	case []any:
		for _, item := range v {
			dropDirectives(item)
		}
	}
}

// transform returns the object that a change to live's JSON makes.
func transform(live kinds.Object, change func(current []byte) ([]byte, error)) (changed kinds.Object, err error) {
	// The patch libraries panic on some odd shapes, which an API server answers with an error too.
	defer func() {
		if cause := recover(); cause != nil {
			changed, err = nil, fmt.Errorf("the patch does not fit the object: %v", cause)
		}
	}()
	current, err := json.Marshal(live)
	if err != nil {
		return nil, err
	}
	if current, err = change(current); err != nil {
		return nil, fmt.Errorf("the patch does not fit the object: %w", err)
	}
	if changed, err = manifest.Decode(kinds.Of(live), current); err != nil {
		return nil, err
	}
	if changed.GetName() != live.GetName() || changed.GetNamespace() != live.GetNamespace() {
		return nil, fmt.Errorf("the name and namespace of %s/%s cannot be changed", qualified(kinds.Of(live)), live.GetName())
	}
	return changed, nil
}

func updateNodeStatus(cluster Cluster, live, patched kinds.Object) (changed bool, err error) {
	old := live.(*v1.Node)
	node := old.DeepCopy()
	node.Status = patched.(*v1.Node).Status
	if errs := validation.ValidateUpdate(old, node); len(errs) > 0 {
		return false, errs.ToAggregate()
	}
	defaults.Set(node)
	// The kubelet makes an extended resource allocatable as soon as it sees it in the capacity.
	for name, quantity := range node.Status.Capacity {
		if kube.IsExtended(name) && !quantity.Equal(old.Status.Capacity[name]) {
			node.Status.Allocatable[name] = quantity
		}
	}
	for name := range old.Status.Capacity {
		if _, kept := node.Status.Capacity[name]; !kept && kube.IsExtended(name) {
			delete(node.Status.Allocatable, name)
		}
	}
	if equality.Semantic.DeepEqual(old, node) {
		return false, nil
	}
	return true, cluster.UpdateNodeStatus(node)
}
