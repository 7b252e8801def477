package webpage_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/berth-sched/berth/e2e/harness"
)

var screenshots = flag.String("screenshots", "", "a folder to write pictures of the pages to")

func planPage(t *testing.T, args ...string) string {
	t.Helper()
	return berth(t, append([]string{"plan", "-o", "html"}, args...)...)
}

func berth(t *testing.T, args ...string) string {
	t.Helper()
	result := harness.Run(t, exec.Command(harness.BerthPath(t), args...))
	if result.Status > 1 {
		t.Fatal(result.Stderr)
	}
	return result.Stdout
}

func file(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// visit opens a page, and at the end of the test checks that it asked for nothing and broke nothing.
func visit(t *testing.T, page string) *browser {
	t.Helper()
	path := file(t, "plan.html", page)
	b := startBrowser(t)
	b.open("file://" + path)
	t.Cleanup(func() {
		b.eval("0")
		b.askedOnlyFor("file://" + path)
		if len(b.complaints) > 0 {
			t.Errorf("the browser complains: %s", b.complaints)
		}
	})
	return b
}

func (b *browser) askedOnlyFor(own string) {
	for _, address := range b.requests {
		if !strings.HasPrefix(address, "data:") && !strings.HasPrefix(address, own) {
			b.t.Errorf("the page asked for %s", address)
		}
	}
}

func (b *browser) picture(name string) {
	if *screenshots != "" {
		must(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), b.screenshot(), 0o644))
	}
}

func (b *browser) text(selector string) string {
	return b.eval(fmt.Sprintf("[...document.querySelectorAll(%q)].map(e => e.innerText).join('\\n')", selector))
}

// check ignores how the text is laid out in lines. A part that starts with "!" must be absent.
func (b *browser) check(selector string, parts ...string) error {
	text := strings.Join(strings.Fields(b.text(selector)), " ")
	for _, part := range parts {
		if absent, negated := strings.CutPrefix(part, "!"); strings.Contains(text, absent) == negated {
			return fmt.Errorf("%s does not match %q:\n%s", selector, part, text)
		}
	}
	return nil
}

func (b *browser) shows(selector string, parts ...string) {
	b.t.Helper()
	if err := b.check(selector, parts...); err != nil {
		b.t.Error(err)
	}
}

func (b *browser) comesToShow(selector string, parts ...string) {
	b.t.Helper()
	harness.Eventually(b.t, func() error { return b.check(selector, parts...) })
}

func (b *browser) holds(condition string) {
	b.t.Helper()
	if got := b.eval(condition); got != "true" {
		b.t.Errorf("%s is %s", condition, got)
	}
}

func (b *browser) inView(selector string) {
	b.t.Helper()
	b.holds(fmt.Sprintf("((box) => box.top >= 0 && box.bottom <= innerHeight && box.height > 0)(document.querySelector(%q).getBoundingClientRect())", selector))
}

// search replaces what is in the search box.
func (b *browser) search(text string) {
	b.eval("document.activeElement.blur()")
	b.press("/", text)
}

func (b *browser) count(selector string) int {
	n, err := strconv.Atoi(b.eval(fmt.Sprintf("document.querySelectorAll(%q).length", selector)))
	must(b.t, err)
	return n
}

func (b *browser) has(want int, selector string) {
	b.t.Helper()
	if got := b.count(selector); got != want {
		b.t.Errorf("there are %d of %s, want %d", got, selector, want)
	}
}

func (b *browser) tabTo(selector string) {
	b.t.Helper()
	for range 100 {
		if b.press("Tab"); b.eval(fmt.Sprintf("document.activeElement.matches(%q)", selector)) == "true" {
			return
		}
	}
	b.t.Fatalf("the Tab key does not reach %s", selector)
}
