package printable

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestLine(t *testing.T) {
	for in, want := range map[string]string{
		`web "é" <b> 日本`:  `web "é" <b> 日本`,
		"\x1b[2Jgone":     `\x1b[2Jgone`,
		"a\nb\r\tc":       `a\nb\r\tc`,
		"\u009b1m\u202ex": `\u009b1m\u202ex`,
		"bad\xffbyte":     `bad\xffbyte`,
	} {
		if got := Line(in); got != want {
			t.Errorf("Line(%q) = %s, want %s", in, got, want)
		}
	}
	if got, want := Lines("a\x07\nb"), "a\\a\nb"; got != want {
		t.Errorf("Lines = %q, want %q", got, want)
	}
}

func TestAShellReadsBackTheWords(t *testing.T) {
	words := []string{"node01", "a=b:NoSchedule-", "", "two words", "it's", `$(echo x) "q" \ *`, "~", "é", "\x1b[0m'\\\n1"}
	command := Command(append([]string{"printf", `%s\0`}, words...)...)
	if Line(command) != command {
		t.Errorf("the command holds control characters: %q", command)
	}
	if !strings.Contains(command, " node01 a=b:NoSchedule- ") {
		t.Errorf("plain words are quoted: %s", command)
	}
	out, err := exec.Command("bash", "-c", command).Output()
	if err != nil {
		t.Fatal(err)
	}
	if got := strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00"); !slices.Equal(got, words) {
		t.Errorf("the shell read %q, want %q", got, words)
	}
}
