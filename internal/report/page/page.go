// Package page writes a plan as one HTML file that needs nothing else.
package page

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/berth-sched/berth/internal/ask/plan"
	"github.com/berth-sched/berth/internal/report/digest"
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS string
	//go:embed page.js
	pageJS string
)

// Write puts a plan and its timeline into the page as JSON, in which the encoder escapes all markup.
// The script only ever makes text nodes of it, and the page's policy lets nothing else run or load.
func Write(w io.Writer, p *plan.Plan, timeline Timeline) error {
	timeline.Verdict, timeline.Answer = digest.Verdict(p), p.Verdict()
	for _, u := range p.Unjudged {
		timeline.Notes = append(timeline.Notes, "Not judged: "+digest.UnjudgedName(u)+": "+u.Reason)
	}
	if _, notPlayed := digest.SkippedKinds(p); len(notPlayed) > 0 {
		timeline.Notes = append(timeline.Notes, digest.NotPlayedNote(notPlayed))
	}
	if len(p.AddedNodes) > 0 {
		timeline.Notes = append(timeline.Notes, digest.Estimate(p.AddedNodes))
	}
	for _, m := range p.Mistakes {
		timeline.Notes = append(timeline.Notes, "Likely mistake: "+digest.Mistake(m))
	}
	timeline.Notes = printableLines(append(timeline.Notes, p.Cluster.Warnings()...))
	timeline.Notes = append(timeline.Notes, digest.DecidedAs(p.Cluster.Kubernetes().String()))

	policy := fmt.Sprintf("default-src 'none'; img-src data:; style-src %s; script-src %s", allowByHash(pageCSS), allowByHash(pageJS))
	page := strings.NewReplacer("{{policy}}", policy, "{{style}}", pageCSS, "{{script}}", pageJS).Replace(pageHTML)
	head, tail, _ := strings.Cut(page, "{{timeline}}")
	fmt.Fprint(w, head)
	if err := json.NewEncoder(w).Encode(timeline); err != nil {
		return err
	}
	_, err := fmt.Fprint(w, tail)
	return err
}

// allowByHash hashes text as a browser sees it, whatever line endings a checkout gave the file.
func allowByHash(text string) string {
	sum := sha256.Sum256([]byte(strings.ReplaceAll(text, "\r\n", "\n")))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
