package strip

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

// Secrets returns a copy of an object in which whatever may be secret is replaced by a digest.
func Secrets(obj kinds.Object) kinds.Object {
	// The rules work on the object as JSON, so that they also reach the templates inside a
	// ControllerRevision and inside kubectl's last-applied annotation.
	tree, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	stripped := kinds.Of(obj).New()
	if err == nil {
		stripTree(tree, "")
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(tree, stripped)
	}
	if err != nil {
		panic(fmt.Sprintf("an API object does not survive conversion: %v", err))
	}
	mark(stripped, secretsMark)
	return stripped
}

type object = map[string]any

// stripTree strips a decoded JSON value in place. field is the name under which it, or its list, stands.
func stripTree(value any, field string) {
	switch value := value.(type) {
	case []any:
		for _, entry := range value {
			stripTree(entry, field)
		}
	case object:
		for name, member := range value {
			stripTree(member, name)
		}
		stripObject(value, field)
	}
}

func stripObject(o object, field string) {
	for _, name := range []string{"command", "args", "mountOptions"} {
		// One digest for the whole list hides its length, and is harder to guess than its words.
		if list, ok := o[name].([]any); ok && len(list) > 0 && (len(list) > 1 || !isDigest(list[0])) {
			o[name] = []any{digest(list)}
		}
	}
	switch field {
	case "env", "httpHeaders":
		hide(o, "value")
	case "gitRepo":
		hide(o, "repository")
	case "httpGet":
		if path, _ := o["path"].(string); strings.Contains(path, "?") {
			hide(o, "path")
		}
	case "parameters", "volumeAttributes", "options", "attachmentMetadata":
		for name := range o {
			hide(o, name)
		}
	case "annotations":
		stripAnnotations(o)
	case "waiting", "terminated", "conditions", "attachError", "detachError":
		// These quote commands and the last lines of logs.
		if o["type"] != string(v1.PodScheduled) {
			delete(o, "message")
		}
	case "metadata":
		delete(o, "managedFields")
	}
}

// readAnnotations matches the annotations that Kubernetes' scheduler, controllers or validation, or
// berth, reads. Any other may hold anything: tools keep whole manifests and command lines in them.
var readAnnotations = regexp.MustCompile(`^(` + strings.Join([]string{
	`([a-z]+\.)?berth\.dev/`,
	`(deployment|controller|batch|pv|volumes?|storage|storageclass|scheduler|node|topology|service)(\.alpha)?\.kubernetes\.io/`,
	`(volume|storageclass)\.beta\.kubernetes\.io/(storage-class|storage-provisioner|is-default-class)$`,
	`(container\.)?(apparmor|seccomp)\.security\.(alpha|beta)\.kubernetes\.io/`,
	`kubernetes\.io/config\.(mirror|source|hash|seen)$`,
	`kubectl\.kubernetes\.io/(restartedAt|default-container)$`,
	`deprecated\.daemonset\.template\.generation$`,
}, "|") + `)`)

func stripAnnotations(annotations object) {
	for name, value := range annotations {
		text, _ := value.(string)
		var manifest object
		switch {
		case name == v1.LastAppliedConfigAnnotation && utiljson.Unmarshal([]byte(text), &manifest) == nil:
			// The merge needs its keys, to know which fields a new manifest removes.
			stripTree(manifest, "")
			annotations[name] = string(marshal(manifest)) + "\n"
		case name == v1.LastAppliedConfigAnnotation:
			delete(annotations, name)
		case !readAnnotations.MatchString(name):
			hide(annotations, name)
		}
	}
}

func hide(o object, name string) {
	if text, ok := o[name].(string); ok && text != "" && !isDigest(text) {
		o[name] = digest(text)
	}
}

var digestForm = regexp.MustCompile(`^stripped-[0-9a-f]{32}$`)

func digest(value any) string {
	sum := sha256.Sum256(marshal(value))
	return fmt.Sprintf("stripped-%x", sum[:16])
}

func isDigest(value any) bool {
	text, _ := value.(string)
	return digestForm.MatchString(text)
}

func marshal(value any) []byte {
	text, _ := json.Marshal(value) // What was decoded from JSON encodes.
	return text
}
