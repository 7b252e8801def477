// Package install_test uses berth as it comes out of a release archive.
package install_test

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/berth-sched/berth/e2e/harness"
	"github.com/berth-sched/berth/internal/sandbox/programs"
)

func TestTheArchiveWorksOutsideTheCheckout(t *testing.T) {
	dir := t.TempDir()
	build := exec.CommandContext(t.Context(), "go", "run", "./tools/dist", "-version", "v1.2.3", "-out", dir, "-platforms", "linux/"+runtime.GOARCH)
	build.Dir = "../.."
	harness.MustRun(t, build)
	folder, err := harness.Programs(t.Context(), "")
	if err != nil {
		t.Fatal(err)
	}
	unpacked := filepath.Join(dir, "berth_v1.2.3_linux_"+runtime.GOARCH)
	path := strings.Join([]string{unpacked, filepath.Dir(folder.Path(programs.Kubectl)), os.Getenv("PATH")}, ":")

	for _, test := range [][2]string{
		{"sha256sum -c SHA256SUMS && tar xzf *.tar.gz", "OK"},
		{"cd berth_*/ && berth plan -f examples/", "18 pods running"},
		{"berth version", "berth v1.2.3"},
		{"berth version", "Kubernetes 1.37"},
		{"cat berth_*/LICENSE", "Apache License"},
		{"cat berth_*/THIRD_PARTY_LICENSES", "== k8s.io/client-go: LICENSE"},
		{"source berth_*/completions/berth.bash && complete -p berth", "__start_berth"},
		{"cd berth_*/ && kubectl berth capacity deploy/web -f examples/", "more"},
		{"kubectl berth explain --help", "kubectl berth explain"},
		{"kubectl __complete berth surv", "survive"},
		{"kubectl __complete berth plan -o ''", "html"},
	} {
		command := exec.CommandContext(t.Context(), "bash", "-c", test[0])
		command.Dir, command.Env = dir, []string{"PATH=" + path, "HOME=" + dir}
		if output := harness.MustRun(t, command); !strings.Contains(output, test[1]) {
			t.Errorf("%s does not say %q:\n%s", test[0], test[1], output)
		}
	}

	program, err := elf.Open(filepath.Join(unpacked, "berth"))
	if err != nil {
		t.Fatal(err)
	}
	defer program.Close()
	if libraries, err := program.ImportedLibraries(); err != nil || len(libraries) > 0 {
		t.Errorf("berth should be static, and needs %v (%v)", libraries, err)
	}
}
