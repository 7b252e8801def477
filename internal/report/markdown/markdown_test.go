package markdown

import (
	"slices"
	"strings"
	"testing"
)

func TestTextSetsAsCodeWhatCouldBeMore(t *testing.T) {
	for text, want := range map[string]string{
		"0/2 nodes: 2 node(s) didn't match (disk=ssd), 50%.": "0/2 nodes: 2 node(s) didn't match (disk=ssd), 50%.",
		"pod web-5cfdb7754b-dfcw8 waits":                     "pod web-5cfdb7754b-dfcw8 waits",
		"ask @octocat, or a@b.io.":                           "ask `@octocat`, or `a@b.io`.",
		"see #1 GH-2 a/b#3 deadbeef1":                        "see `#1` `GH-2` `a/b#3` `deadbeef1`",
		"www.example.com https://example.com":                "`www.example.com` `https://example.com`",
		"<b>x</b> <!-- &commat;a":                            "`<b>x</b>` `<!--` `&commat;a`",
		"*a* _b_ ~c~ $d$ :tada: [e](f) ✓":                    "`*a*` `_b_` `~c~` `$d$` `:tada:` `[e](f)` `✓`",
		"`a ``b \\":                                          "`` `a `` ``` ``b ``` `\\`",
		"a\n# b\u202e ...":                                   "`a\\n#` `b\\u202e` ...",
	} {
		if got := Text(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestNothingEndsABlockOrACell(t *testing.T) {
	if got, want := Block("sh", "a\r\n````\n"), "`````sh\na\\r\n````\n`````\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got, want := Row(Code(`a\|b`), Code("c|d")), "| `a\\\\x7cb` | `c\\|d` |\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestACommentKeepsItsSizeAndEverySection(t *testing.T) {
	long := func(title string) Section {
		items := slices.Repeat([]string{"- " + strings.Repeat("x", 997) + "\n"}, 100)
		return Section{Title: title, Items: slices.Values(items), Count: len(items), Noun: "item", Share: 1}
	}
	got := Comment("verdict\n", []Section{long("First"), {Title: "Empty", Share: 9}, long("Last")}, "See more.")
	if len(got) > MostBytes || strings.Contains(got, "Empty") {
		t.Errorf("got %d bytes, or the empty section", len(got))
	}
	for _, want := range []string{"… and 71 more items, cut to keep this comment short. See more.\n\n### Last\n", "… and 70 more items"} {
		if !strings.Contains(got, want) {
			t.Errorf("the comment lacks %q", want)
		}
	}
}
