package cli

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"
)

// The clean file. Two pods fit each node, so a quantity that is misread changes the plan.
const (
	cleanNodes = `apiVersion: v1
kind: Node
metadata:
  name: a
  labels: {disk: ssd}
status:
  allocatable: {cpu: "1", memory: 2000M, pods: "10"}
---
apiVersion: v1
kind: Node
metadata:
  name: b
  labels: {disk: ssd}
status:
  allocatable: {cpu: "4", memory: 2000M, pods: "10"}
`
	cleanWorkload = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations: {note: "café"}
spec:
  replicas: 5
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      nodeSelector: {disk: ssd}
      containers:
      - name: main
        image: nginx
        resources:
          requests: {cpu: 500m, memory: 1G}
`
	cleanFile = cleanNodes + "---\n" + cleanWorkload
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func edited(oldAndNew ...string) string {
	for i := 0; i < len(oldAndNew); i += 2 {
		if !strings.Contains(cleanFile, oldAndNew[i]) {
			panic("the clean file has no " + oldAndNew[i])
		}
	}
	return strings.NewReplacer(oldAndNew...).Replace(cleanFile)
}

func asJSON(documents string) (objects []string) {
	for document := range strings.SplitSeq(documents, "---\n") {
		objects = append(objects, string(must(yaml.YAMLToJSON([]byte(document)))))
	}
	return objects
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write([]byte(text))
	err = errors.Join(err, w.Close())
	return must(packed.String(), err)
}

func utf16(order unicode.Endianness, text string) string {
	return must(unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text))
}

func writeFolder(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestOrdinaryFormsGiveTheCleanPlan(t *testing.T) {
	crlf := strings.ReplaceAll(cleanFile, "\n", "\r\n")
	objects := asJSON(cleanFile)
	items := "[" + strings.Join(objects, ",\n") + "]"
	untyped := strings.NewReplacer(`"apiVersion":"v1",`, "", `"kind":"Node",`, "", `"apiVersion":"apps/v1",`, "", `"kind":"Deployment",`, "")
	nodeList := `{"kind":"NodeList","apiVersion":"v1","items":[` + untyped.Replace(strings.Join(objects[:2], ",")) + "]}"
	// The kind may also come after the items.
	deploymentList := `{"apiVersion":"apps/v1","items":[` + untyped.Replace(objects[2]) + `],"kind":"DeploymentList"}`
	list := `{"apiVersion":"v1","items":` + items + `,"kind":"List"}`
	type files = map[string]string
	one := func(text string) files { return files{"all.yaml": text} }

	plan := func(t *testing.T, files files) string {
		status, stdout, stderr := runBerth(t, "plan", "-f", writeFolder(t, files), "-o", "json")
		if status != statusNo {
			t.Fatalf("status %d\n%s", status, stderr)
		}
		return stdout
	}
	want := plan(t, one(cleanFile))
	if !strings.Contains(want, `"running": 4`) || !strings.Contains(want, "1 Insufficient cpu, 2 Insufficient memory") {
		t.Fatalf("the clean file's plan is\n%s", want)
	}
	for name, files := range map[string]files{
		"byte-order mark":           one("\ufeff" + cleanFile),
		"files joined with marks":   one("\ufeff" + cleanNodes + "\ufeff---\n" + cleanWorkload),
		"CRLF":                      one(crlf),
		"CR":                        one(strings.ReplaceAll("# A comment.\n"+cleanFile, "\n", "\r")),
		"PowerShell":                one(utf16(unicode.LittleEndian, crlf)),
		"PowerShell JSON":           one(utf16(unicode.LittleEndian, list)),
		"big-endian UTF-16":         one(utf16(unicode.BigEndian, cleanFile)),
		"no final newline":          one(strings.TrimSpace(cleanFile)),
		"Helm":                      one("---\n# Source: empty.yaml\n\n---\n" + edited("---\n", "...\n--- # next\n# Source: a.yaml\n") + "---\n"),
		"directive":                 one("%YAML 1.1\n---\n" + cleanFile),
		"anchor":                    one(edited("matchLabels: {app: web}", "matchLabels: &web {app: web}", "labels: {app: web}", "labels: *web")),
		"merge key":                 one(edited("requests: {cpu: 500m, memory: 1G}", "requests: {<<: {cpu: 9, memory: 1G}, cpu: 500m}")),
		"null and empty":            one(edited("      containers:", "      affinity:\n      tolerations: null\n      volumes: ~\n      containers:")),
		"decimal quantity":          one(edited("500m", "0.5", "1G", "1000000000")),
		"quoted quantity":           one(edited("500m", `"0.5"`, "1G", `"1000M"`)),
		"exponent":                  one(edited("500m", "5e-1", "1G", "1e9")),
		"unquoted numbers":          one(edited(`"1"`, "1", `"4"`, "4", `"10"`, "10")),
		"repeated key":              one(edited("replicas: 5", "replicas: 1\n  replicas: 5")),
		"List in JSON":              one(list),
		"List in YAML":              one(string(must(yaml.JSONToYAML([]byte(list))))),
		"typed lists":               one(nodeList + deploymentList),
		"typed lists in YAML":       one(string(must(yaml.JSONToYAML([]byte(nodeList)))) + "---\n" + string(must(yaml.JSONToYAML([]byte(deploymentList))))),
		"JSON, one after another":   one(strings.Join(objects, "")),
		"JSON between YAML's marks": one(strings.Join(objects, "\n---\n")),
		"array":                     one(items),
		"gzip":                      {"all.yaml.gz": gzipped(cleanFile)},
		"upper-case extensions":     {"A.YML": cleanNodes, "B.JSON": objects[2]},
		"spaces and accents":        {"mon déploiement (1).yaml": cleanFile},
		"other files":               {"all.yaml": cleanFile, "README.md": "# {{", "values.yaml": "replicas: 2", "package.json": `{"name":"x"}`, "._all.yaml": "\x00\x05"},
		"cluster-info dump":         {"nodes.json": nodeList, "shop/deployments.json": deploymentList, "shop/pods.json": `{"kind":"PodList","apiVersion":"v1","items":[]}`, "shop/web/logs.txt": "==== START logs"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := plan(t, files); got != want {
				t.Errorf("got\n%s\nwant\n%s", got, want)
			}
		})
	}
}
