package conformance

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/berth-sched/berth/conformance/judge"
	"github.com/berth-sched/berth/internal/kube/release"
)

var build = flag.Bool("build", false, "build the judges of the older releases, which at first takes minutes for each, and ask those too")

// patches are the versions of k8s.io/kubernetes that judge the older releases. go.mod names the newest.
var patches = map[string]string{"1.32": "v1.32.13", "1.33": "v1.33.13", "1.34": "v1.34.12", "1.35": "v1.35.12", "1.36": "v1.36.8"}

// A judgeFunc puts a request to the real code of one release.
type judgeFunc func(judge.Request) judge.Response

// forEachJudge runs a subtest for the linked release and, with -build, for each of the others.
func forEachJudge(t *testing.T, test func(*testing.T, release.Release, judgeFunc)) {
	for _, r := range release.All {
		t.Run(r.String(), func(t *testing.T) {
			var answer judgeFunc
			switch {
			case r == release.Newest:
				var session judge.Session
				defer session.Close()
				answer = func(request judge.Request) judge.Response { return session.Answer(t.Context(), request) }
			case *build:
				answer = serve(t, buildJudge(t, patches[r.String()]))
			default:
				t.Skip("needs -build")
			}
			test(t, r, func(request judge.Request) judge.Response {
				response := answer(request)
				if response.Error != "" {
					t.Fatalf("the judge cannot %s %s%s: %s", request.Verb, request.Pod, request.Object, response.Error)
				}
				return response
			})
		})
	}
}

var stagingModule = regexp.MustCompile(`(k8s\.io/\S+) => \./staging`)

// buildJudge builds judge/serve with a go.mod of its own, which requires the version and nothing else.
func buildJudge(t *testing.T, version string) (program string) {
	var module struct{ GoMod string }
	must(t, json.Unmarshal(goCommand(t, "list", "-m", "-json", "k8s.io/kubernetes@"+version), &module))
	theirs, err := os.ReadFile(module.GoMod)
	must(t, err)
	ours := fmt.Appendf(nil, "module github.com/berth-sched/berth/conformance\ngo 1.26.0\nrequire k8s.io/kubernetes %s\n", version)
	for _, staging := range stagingModule.FindAllSubmatch(theirs, -1) {
		ours = fmt.Appendf(ours, "replace %[1]s => %[1]s %s\n", staging[1], strings.Replace(version, "v1.", "v0.", 1))
	}
	folder := t.TempDir()
	modfile, program := filepath.Join(folder, "go.mod"), filepath.Join(folder, "serve")
	must(t, os.WriteFile(modfile, ours, 0o644))
	goCommand(t, "build", "-mod=mod", "-tags", "kubernetes"+version[1:5], "-modfile", modfile, "-o", program, "./judge/serve")
	return program
}

func goCommand(tb testing.TB, args ...string) []byte {
	var messages strings.Builder
	command := exec.CommandContext(tb.Context(), "go", args...)
	command.Stderr = &messages
	output, err := command.Output()
	if err != nil {
		tb.Fatalf("%s: %v\n%s", command, err, &messages)
	}
	return output
}

func serve(t *testing.T, program string) judgeFunc {
	command := exec.CommandContext(t.Context(), program)
	command.Stderr = os.Stderr
	in, err := command.StdinPipe()
	must(t, err)
	out, err := command.StdoutPipe()
	must(t, err)
	must(t, command.Start())
	t.Cleanup(func() { _ = command.Wait() }) // The end of the context has killed it.
	requests, responses := json.NewEncoder(in), json.NewDecoder(out)
	return func(request judge.Request) (response judge.Response) {
		must(t, requests.Encode(request))
		must(t, responses.Decode(&response))
		return response
	}
}

func must(tb testing.TB, err error) {
	if err != nil {
		tb.Helper()
		tb.Fatal(err)
	}
}
