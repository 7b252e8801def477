package defaults

import (
	"regexp"
	"strings"
	"sync"

	v1 "k8s.io/api/core/v1"
)

// imageReference matches [registry/]path[:tag][@digest], and captures the last two.
var imageReference = sync.OnceValue(func() *regexp.Regexp {
	const registry = `(?:(?:[A-Za-z0-9][A-Za-z0-9.-]*|\[[0-9A-Fa-f:]+\])(?::\d+)?/)?`
	const part = `[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*`
	return regexp.MustCompile(`^` + registry + part + `(?:/` + part + `)*(:\w[\w.-]*)?(@\w+:[0-9a-f]{32,})?$`)
})

// pullPolicy is Always for the tag "latest", written or implied. A malformed reference implies nothing.
func pullPolicy(image string) v1.PullPolicy {
	// Most images have another tag, and then it does not matter whether they are well formed.
	if last := image[strings.LastIndexByte(image, '/')+1:]; strings.Contains(last, ":") && !strings.Contains(last, ":latest") {
		return v1.PullIfNotPresent
	}
	if parts := imageReference().FindStringSubmatch(image); parts != nil {
		if tag, digest := strings.TrimPrefix(parts[1], ":"), parts[2]; tag == "latest" || tag == "" && digest == "" {
			return v1.PullAlways
		}
	}
	return v1.PullIfNotPresent
}
