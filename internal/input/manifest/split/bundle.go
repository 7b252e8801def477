package split

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

// A support bundle of troubleshoot.sh has a folder for each collector. That of the cluster's objects has a place for each
// kind: a file such as nodes.json, or a folder such as pods with a file for each namespace. Where listing failed, there is
// also a file such as pods-errors.json. In older bundles the lists are bare arrays, and only their place tells their kind.
const clusterResources = "cluster-resources"

// bundleOwnFiles stand beside cluster-resources in a bundle, and hold no object of the cluster.
var bundleOwnFiles = []string{"version.yaml", "analysis.json", "cluster-info", "execution-data", "host-collectors"}

// unreadPlaces hold no kind that --live would list. They are not even opened: some are large, some are not
// Kubernetes objects, and redaction may have broken the JSON of others.
var unreadPlaces = strings.Fields(`
	auth-cani-list groups resources groups-resources image-pull-secrets license events configmaps leases cronjobs
	custom-resource-definitions custom-resources endpoints endpointslices ingress ingress-classes network-policy
	roles rolebindings clusterroles clusterrolebindings clusterRoleBindings certificatesigningrequests
	validating-webhook-configurations mutating-webhook-configurations`)

// hasAny reports whether a folder has something that matches one of some patterns.
func hasAny(folder string, patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := fs.Glob(os.DirFS(folder), pattern) // The patterns are well formed.
		return len(matches) > 0
	})
}

// isClusterResources does not go by the name alone, which folders of manifests have too, nor does it need the name.
func isClusterResources(folder string) bool {
	if !hasAny(folder, "nodes.json", "nodes-errors.json", "namespaces.json", "pods/*.json") {
		return false
	}
	absolute, _ := filepath.Abs(folder) // Without it, the contents still tell.
	return filepath.Base(absolute) == clusterResources && hasAny(folder, "nodes.json", "nodes-errors.json", "pods/*.json") ||
		hasAny(folder, "auth-cani-list") || hasAny(folder, "groups.json") && hasAny(folder, "resources.json")
}

func isBundleRoot(folder string) bool {
	return isClusterResources(filepath.Join(folder, clusterResources)) && hasAny(folder, bundleOwnFiles...)
}

// otherCollector stands for the folder of another collector. It may hold copies of manifests, which are not to be applied.
func otherCollector(folder string) []*File {
	l := lister{recursive: true}
	if l.list(folder) == nil && len(l.files) == 0 {
		return nil
	}
	return []*File{warningAbout(folder, errors.New("not read, because a support bundle has the cluster's objects in cluster-resources; name it with another -f to read it"))}
}

func warningAbout(path string, err error) *File {
	return &File{Name: path, InFolder: true, Warning: err}
}

// kindAt returns the kind that belongs at a place, or nil: pods, pvcs, resource-quota, pod-disruption-budgets.
func kindAt(place string) *kinds.Kind {
	word := strings.ReplaceAll(place, "-", "")
	if word == "storage" { // as in the storage-errors.json of older bundles
		return kinds.StorageClass
	}
	if kind := kinds.Lookup(word); kind != nil {
		return kind
	}
	return kinds.Lookup(strings.TrimSuffix(word, "s"))
}

// placeOf returns the place that an entry of cluster-resources belongs to, and whether it holds that place's errors.
func placeOf(name string) (place string, isErrors bool) {
	place, _, _ = strings.Cut(name, ".")
	if name == "pod-disruption-budgets-info.json" { // as older bundles call it
		return "pod-disruption-budgets", true
	}
	return strings.CutSuffix(place, "-errors")
}

func listClusterResources(folder string) ([]*File, error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	var files []*File
	mentioned := map[*kinds.Kind]bool{}
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		place, isErrors := placeOf(entry.Name())
		kind := kindAt(place)
		mentioned[kind] = true
		switch {
		case isErrors && kind != nil:
			files = append(files, listingFailure(path, kind)...)
		case isErrors, kind == nil && slices.Contains(unreadPlaces, place) && (entry.IsDir() || Extension(path) == ".json"):
		default:
			more, err := listPlace(path, kind)
			if err != nil {
				return nil, err
			}
			files = append(files, more...)
		}
	}
	return append(files, gaps(folder, mentioned)...), nil
}

// listPlace lists a file, or all the files below a folder. kind is nil for a place that berth does not know.
func listPlace(top string, kind *kinds.Kind) ([]*File, error) {
	var implied TypeMeta
	if kind != nil {
		implied = TypeMeta{kind.APIVersion, kind.Name}
	}
	if info, err := os.Stat(top); err == nil && info.IsDir() {
		top += string(filepath.Separator) // This makes the walk follow a symbolic link.
	}
	var files []*File
	err := filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (entry.Name() == ".git" || kind == kinds.Pod && path == filepath.Join(top, "logs")):
			return fs.SkipDir
		case !entry.IsDir() && isManifestName(entry.Name()):
			files = append(files, &File{Name: path, InFolder: true, InBundle: true, Implied: implied})
		}
		return nil
	})
	return files, err
}

// listingFailure turns a file of errors into a warning. It holds a list of messages, or one for each namespace.
func listingFailure(path string, kind *kinds.Kind) []*File {
	text, err := os.ReadFile(path)
	if err == nil && slices.Contains([]string{"", "null", "[]", "{}"}, strings.TrimSpace(string(text))) {
		return nil
	}
	what := kind.Resource
	var byNamespace map[string]string
	if json.Unmarshal(text, &byNamespace) == nil {
		const most = 5
		names := slices.Sorted(maps.Keys(byNamespace))
		if len(names) > most {
			names = append(names[:most], "…")
		}
		what += " in " + strings.Join(names, ", ")
	}
	unknown := kind.UnknownWithout
	if unknown == "" {
		unknown = "how much room the cluster has"
	}
	file := warningAbout(path, fmt.Errorf("the bundle could not list %s, so the plan cannot know %s", what, unknown))
	file.Unlisted = kind
	return []*File{file}
}

// gaps warns of what a bundle lacks without saying so.
func gaps(folder string, mentioned map[*kinds.Kind]bool) []*File {
	var warnings []*File
	var lacking []string
	for _, kind := range kinds.All {
		if !mentioned[kind] && !kind.Recent && !kind.Autoscaler {
			lacking = append(lacking, kind.Resource)
		}
	}
	if len(lacking) > 0 {
		warnings = append(warnings, warningAbout(folder, fmt.Errorf("the bundle has no list of %s, so the plan goes without them", strings.Join(lacking, ", "))))
	}
	// Every cluster has this namespace, and a bundle has a file even for one without pods.
	if hasAny(folder, "pods") && !hasAny(folder, "pods/kube-system*") {
		warnings = append(warnings, warningAbout(folder, errors.New("the bundle has the pods of only some namespaces, so nodes may seem emptier than they are")))
	}
	return warnings
}
