// Package page is the picture of a cluster in a browser: one HTML file that needs nothing else.
//
// A Picture is where the pods are at one moment, and a Judgement is what berth makes of that. A Frame takes the page from
// one picture to the next. The page of a plan holds a frame for each step, and the live page is sent one for each change.
package page

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS string
	//go:embed script
	scripts embed.FS
)

// A document is the data that the page starts with.
type document struct {
	// Live names the cluster whose frames are to be fetched, if Frames is nil.
	Live   string  `json:"live,omitempty"`
	Frames []Frame `json:"frames,omitempty"`
	// Namespace is the one that a command means if it names none.
	Namespace string `json:"namespace"`
	// Kinds has the words by which kubectl knows each kind, for the search.
	Kinds map[string]string `json:"kinds"`
}

// WriteLive writes the page that asks its own address for "frames", as server-sent events, and for "explain", a Diagnosis.
func WriteLive(w io.Writer, cluster, namespace string) error {
	return write(w, "berth watch", "; connect-src 'self'", document{Live: cluster, Namespace: namespace})
}

// write puts the data into the page as JSON, in which the encoder escapes all markup.
// The script only ever makes text nodes of it, and the page's policy lets nothing else run or load.
func write(w io.Writer, title, alsoAllowed string, data document) error {
	script, err := wholeScript()
	if err != nil {
		return err
	}
	data.Kinds = map[string]string{}
	for _, kind := range kinds.All {
		data.Kinds[kind.Resource] = kind.Name
		if kind.ShortName != "" {
			data.Kinds[kind.ShortName] = kind.Name
		}
	}
	policy := fmt.Sprintf("default-src 'none'; img-src data:; style-src %s; script-src %s%s", allowByHash(pageCSS), allowByHash(script), alsoAllowed)
	page := strings.NewReplacer("{{title}}", title, "{{policy}}", policy, "{{style}}", pageCSS, "{{script}}", script).Replace(pageHTML)
	head, tail, _ := strings.Cut(page, "{{data}}")
	fmt.Fprint(w, head)
	if err := json.NewEncoder(w).Encode(data); err != nil {
		return err
	}
	_, err = fmt.Fprint(w, tail)
	return err
}

// wholeScript joins the files. They only declare, so their order does not matter.
func wholeScript() (string, error) {
	files, err := scripts.ReadDir("script")
	if err != nil {
		return "", err
	}
	script := "\"use strict\";\n"
	for _, file := range files {
		text, err := scripts.ReadFile("script/" + file.Name())
		if err != nil {
			return "", err
		}
		script += "\n" + string(text)
	}
	return script + "\nstart();\n", nil
}

// allowByHash hashes text as a browser sees it, whatever line endings a checkout gave the file.
func allowByHash(text string) string {
	sum := sha256.Sum256([]byte(strings.ReplaceAll(text, "\r\n", "\n")))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
