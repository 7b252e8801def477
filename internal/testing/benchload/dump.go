package benchload

import (
	"bufio"
	"bytes"
	_ "embed" // for pod.json
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync"

	"sigs.k8s.io/yaml"
)

// podText is a running pod as an API server returns it, managed fields and all.
//
//go:embed pod.json
var podText []byte

const (
	podsPerNode = 30
	nodeText    = `{"apiVersion":"v1","kind":"Node","metadata":{"name":"$NODE","uid":"uid-$NODE","labels":{"kubernetes.io/hostname":"$NODE"}},` +
		`"status":{"allocatable":{"cpu":"16","memory":"64Gi","pods":"110"}}}`
)

var compactPod = sync.OnceValue(func() string {
	var text bytes.Buffer
	if err := json.Compact(&text, podText); err != nil {
		panic(err)
	}
	return text.String()
})

func filledIn(text string, i, nodes int) string {
	return strings.NewReplacer("$POD", fmt.Sprintf("%012x", i), "$APP", fmt.Sprint("app-", i/10), "$NODE", fmt.Sprint("node-", i%nodes)).Replace(text)
}

// DumpedPod returns the JSON of a dump's ith pod.
func DumpedPod(i int) string { return filledIn(compactPod(), i, 1) }

// WriteDump writes a List of nodes, each with thirty running pods in sets of ten.
func WriteDump(w io.Writer, nodes int, asYAML bool) error {
	head, between, tail, texts := `{"apiVersion":"v1","items":[`, ",\n", `],"kind":"List"}`, []string{nodeText, compactPod()}
	if asYAML {
		head, between, tail = "apiVersion: v1\nitems:\n", "", "kind: List\n"
		for i, text := range texts {
			item, err := yaml.JSONToYAML([]byte("[" + text + "]"))
			if err != nil {
				return err
			}
			texts[i] = string(item)
		}
	}
	out := bufio.NewWriter(w)
	fmt.Fprint(out, head, filledIn(texts[0], 0, nodes))
	for i := 1; i < nodes; i++ {
		fmt.Fprint(out, between, filledIn(texts[0], i, nodes))
	}
	for i := range nodes * podsPerNode {
		fmt.Fprint(out, between, filledIn(texts[1], i, nodes))
	}
	fmt.Fprint(out, tail)
	return out.Flush()
}
