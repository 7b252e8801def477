//go:build linux

package sandbox

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func folderWith(t *testing.T, files map[string]string) Folder {
	t.Helper()
	f := Folder(t.TempDir())
	for name, content := range files {
		if err := os.WriteFile(f.path(name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return f
}

// version1 is what testdata/version-1/sandbox.json means. That file is a released format: never change it.
var version1 = settings{
	Version: 1, Created: true, Contents: "--nodes=2", Kubernetes: "1.34.3", Programs: "/opt/kubernetes/bin", Port: 16443,
	Scheduler: SchedulerStock, SchedulerConfig: "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n", ExtraArgs: map[string][]string{"kube-apiserver": {"-v=2"}},
}

func TestSettle(t *testing.T) {
	changed := func(change func(*settings)) settings {
		s := version1
		change(&s)
		return s
	}
	for name, c := range map[string]struct {
		request Request
		want    settings
		refusal string
	}{
		"no flags resume as it was": {want: version1},
		"the same flags do too":     {request: Request{Contents: "--nodes=2", Kubernetes: "v1.34.3"}, want: version1},
		"the scheduler can change":  {request: Request{Scheduler: SchedulerBerth}, want: changed(func(s *settings) { s.Scheduler = SchedulerBerth })},
		"settings can be forgotten": {
			request: Request{SchedulerConfig: new(""), ExtraArgs: map[string][]string{}},
			want:    changed(func(s *settings) { s.SchedulerConfig, s.ExtraArgs = "", nil }),
		},
		"what berth cannot honour": {
			request: Request{Scheduler: SchedulerBerth, SchedulerConfigName: "mine.yaml", SchedulerConfig: new(version1.SchedulerConfig + "profiles: [{plugins: {score: {enabled: [{name: Coscheduling}]}}}]")},
			refusal: "mine.yaml",
		},
		"other nodes":     {request: Request{Contents: "--nodes=5"}, refusal: "other nodes or files (--nodes=2)"},
		"another release": {request: Request{Kubernetes: "1.29.4"}, refusal: "holds the data of Kubernetes 1.34.3"},
	} {
		t.Run(name, func(t *testing.T) {
			_, got, err := Folder("testdata/version-1").resolveSettings(c.request)
			if c.refusal != "" {
				if err == nil || !strings.Contains(err.Error(), c.refusal) {
					t.Errorf("got %v", err)
				}
			} else if diff := cmp.Diff(c.want, got); err != nil || diff != "" {
				t.Errorf("%v\n%s", err, diff)
			}
		})
	}
}

func TestForeignFoldersAreLeftAlone(t *testing.T) {
	for want, files := range map[string]map[string]string{
		`has a "kubeconfig" of its own`: {"kubeconfig": "mine"},
		"a newer berth":                 {"sandbox.json": `{"version": 2, "kubernetes": {}}`, "etcd": "data"},
		"not the settings of a sandbox": {"sandbox.json": `{"name": "another tool's"}`, "logs": "mine"},
		"unexpected end of JSON":        {"sandbox.json": `{"version": 1`},
	} {
		t.Run(want, func(t *testing.T) {
			f := folderWith(t, files)
			if _, err := f.Up(t.Context(), Request{Progress: io.Discard}); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("up: %v", err)
			}
			if err := f.Delete(t.Context(), io.Discard); err == nil {
				t.Error("it was deleted")
			}
			if entries, _ := os.ReadDir(string(f)); len(entries) != len(files) {
				t.Errorf("the folder now holds %v", entries)
			}
		})
	}
}

func TestBadInputMakesNoFolder(t *testing.T) {
	f, mistake := Folder(filepath.Join(t.TempDir(), "new")), errors.New("bad input")
	_, err := f.Up(t.Context(), Request{InitialObjects: func() (InitialObjects, error) { return InitialObjects{}, mistake }})
	if _, statErr := os.Stat(string(f)); !errors.Is(err, mistake) || statErr == nil {
		t.Errorf("got %v, and for the folder %v", err, statErr)
	}
}

func TestDeleteRemovesAnEmptiedFolder(t *testing.T) {
	f := folderWith(t, map[string]string{"kubeconfig": ""})
	if err := errors.Join(f.save(version1), f.Delete(t.Context(), io.Discard)); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(string(f)); err == nil {
		t.Error("the folder is still there")
	}
}
