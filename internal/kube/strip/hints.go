package strip

// disruptionHints are the annotations that tell an autoscaler whether it may remove a node.
var disruptionHints = []string{
	"karpenter.sh/do-not-disrupt",
	"cluster-autoscaler.kubernetes.io/safe-to-evict",
	"cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes",
	"cluster-autoscaler.kubernetes.io/scale-down-disabled",
}

// Says reports whether an annotation's value is some text, which an older snapshot may hold as a digest.
func Says(value, text string) bool { return value == text || value == digest(text) }

// stripHints applies a rule to the hints of an object and of its template. It reports whether any is left as it was written.
func stripHints(o object, text rule) (kept bool) {
	metadata, _ := o["metadata"].(object)
	annotations, _ := metadata["annotations"].(object)
	for _, name := range disruptionHints {
		if value, set := annotations[name].(string); set && value != "" {
			annotations[name] = text(value)
			kept = kept || !isDigest(annotations[name])
		}
	}
	for _, member := range o {
		switch member := member.(type) {
		case object:
			kept = stripHints(member, text) || kept
		case []any:
			for _, entry := range member {
				if inner, isObject := entry.(object); isObject {
					kept = stripHints(inner, text) || kept
				}
			}
		}
	}
	return kept
}
