// Package printable keeps users' text as text, in a terminal and in a command that is meant to be pasted.
package printable

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line returns s with everything that a terminal would act on, or that would hide or reorder
// text, written as a Go escape: control characters, newlines, direction marks and invalid UTF-8.
func Line(s string) string {
	if isPlain(s) {
		return s
	}
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&b, `\x%02x`, s[0])
		case unicode.IsGraphic(r):
			b.WriteRune(r)
		default:
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
		s = s[size:]
	}
	return b.String()
}

// Lines is Line for text whose newlines are its own layout.
func Lines(s string) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		lines[i] = Line(line)
	}
	return strings.Join(lines, "\n")
}

func isPlain(s string) bool {
	return utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsGraphic(r) })
}

// ShellWord quotes s, where it needs it, so that a shell reads it as one word and expands nothing.
// A word with control characters takes the $'...' form, which keeps them off the terminal.
func ShellWord(s string) string {
	switch {
	// zsh expands a word that starts with "=" to a program's path.
	case s != "" && s[0] != '=' && !strings.ContainsFunc(s, needsQuotes):
		return s
	case isPlain(s):
		return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
	}
	var b strings.Builder
	b.WriteString("$'")
	for _, c := range []byte(s) {
		if c < ' ' || c > '~' || c == '\'' || c == '\\' || c == '!' {
			fmt.Fprintf(&b, `\%03o`, c)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String() + "'"
}

func needsQuotes(r rune) bool {
	alphanumeric := r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r))
	return !alphanumeric && !strings.ContainsRune("-_./:=,@%+", r)
}

// Command joins words into a command line that is safe to paste.
func Command(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = ShellWord(word)
	}
	return strings.Join(quoted, " ")
}

// Shorten cuts the middle out of a text that is longer than limit bytes.
func Shorten(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit/2]+"..."+s[len(s)-limit/2:], "")
}
