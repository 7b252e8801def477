package report

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"strings"
)

var (
	//go:embed page/page.html
	pageHTML string
	//go:embed page/page.css
	pageCSS string
	//go:embed page/page.js
	pageJS string
)

// writeHTML puts the film into the page as JSON, in which the encoder escapes all markup. The
// script only ever makes text nodes of it, and the page's policy lets nothing else run or load.
func (p *Plan) writeHTML(w io.Writer) error {
	film := *p.Film
	film.Verdict, film.Failed = p.verdict(), p.Failed()
	if _, notPlayed := p.skippedKinds(); len(notPlayed) > 0 {
		film.Notes = append(film.Notes, notPlayedNote(notPlayed))
	}
	for _, m := range p.Mistakes {
		film.Notes = append(film.Notes, "Likely mistake: "+describeMistake(m))
	}
	film.Notes = printableLines(append(film.Notes, p.Cluster.Warnings()...))

	policy := fmt.Sprintf("default-src 'none'; img-src data:; style-src %s; script-src %s", allowByHash(pageCSS), allowByHash(pageJS))
	page := strings.NewReplacer("{{policy}}", policy, "{{style}}", pageCSS, "{{script}}", pageJS).Replace(pageHTML)
	head, tail, _ := strings.Cut(page, "{{film}}")
	fmt.Fprint(w, head)
	if err := json.NewEncoder(w).Encode(film); err != nil {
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
