//go:build linux

package programs

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
)

var (
	kubernetesPath = "/kubernetes/v1.34.3/bin/linux/" + runtime.GOARCH + "/"
	etcdRelease    = "etcd-v" + officialEtcdVersion + "-linux-" + runtime.GOARCH
	etcdPath       = "/etcd/v" + officialEtcdVersion + "/"
)

// A site is laid out as the official downloads are. A file whose content is hang never finishes.
type site map[string]string

const hang = "hang"

func newSite(t *testing.T) site {
	s := site{}
	for _, program := range kubernetesPrograms {
		s[kubernetesPath+program] = "the program " + program
		s[kubernetesPath+program+".sha256"] = fmt.Sprintf("%x", sha256.Sum256([]byte(s[kubernetesPath+program])))
	}
	s.publishEtcd(t, "etcdctl", "etcd")
	return s
}

func (s site) publishEtcd(t *testing.T, members ...string) {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	writer := tar.NewWriter(zipped)
	for _, member := range members {
		content := "the program " + member
		if err := writer.WriteHeader(&tar.Header{Name: etcdRelease + "/" + member, Size: int64(len(content)), Mode: 0o755}); err != nil {
			t.Fatal(err)
		}
		fmt.Fprint(writer, content)
	}
	writer.Close()
	zipped.Close()
	s[etcdPath+etcdRelease+".tar.gz"] = archive.String()
	s[etcdPath+"SHA256SUMS"] = fmt.Sprintf("%x  etcd-other.zip\n%x  %s.tar.gz\n", sha256.Sum256(nil), sha256.Sum256(archive.Bytes()), etcdRelease)
}

// serve makes the site the only source, and returns options with an empty cache.
func (s site) serve(t *testing.T) Options {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch content, exists := s[r.URL.Path]; {
		case !exists:
			http.NotFound(w, r)
		case content == hang:
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		default:
			fmt.Fprint(w, content)
		}
	}))
	t.Cleanup(server.Close)
	t.Setenv(KubernetesMirrorVariable, server.URL+"/kubernetes")
	t.Setenv(EtcdMirrorVariable, server.URL+"/etcd/")
	t.Setenv(FolderVariable, "")
	t.Setenv("PATH", t.TempDir())
	return Options{Cache: t.TempDir()}
}

func mustFind(t *testing.T, options Options, contentPrefix string) Folder {
	t.Helper()
	folder, err := Find(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	for _, program := range allPrograms {
		if content, err := os.ReadFile(folder.Path(program)); err != nil || strings.TrimSpace(string(content)) != contentPrefix+program {
			t.Errorf("%s holds %q (%v)", program, content, err)
		}
	}
	if entries, _ := os.ReadDir(string(folder)); len(entries) != len(allPrograms) {
		t.Errorf("the folder holds %v", entries)
	}
	return folder
}

func TestDownloadsOnceAndShowsProgress(t *testing.T) {
	downloads := newSite(t)
	options := downloads.serve(t)
	var progress strings.Builder
	options.Progress = &progress
	mustFind(t, options, "the program ")
	if !strings.Contains(progress.String(), "kube-apiserver") || !strings.Contains(progress.String(), "....") {
		t.Errorf("progress was %q", progress.String())
	}

	clear(downloads)
	mustFind(t, options, "the program ")
}

func TestRefillsACacheThatLostAProgram(t *testing.T) {
	options := newSite(t).serve(t)
	if err := os.Remove(mustFind(t, options, "the program ").Path(Kubectl)); err != nil {
		t.Fatal(err)
	}
	mustFind(t, options, "the program ")
}

func TestInstallersMayRace(t *testing.T) {
	options := newSite(t).serve(t)
	var installers sync.WaitGroup
	for range 6 {
		installers.Go(func() {
			if _, err := Find(t.Context(), options); err != nil {
				t.Error(err)
			}
		})
	}
	installers.Wait()
	mustFind(t, options, "the program ")
}

func TestABadDownloadInstallsNothing(t *testing.T) {
	for want, damage := range map[string]func(site){
		"kubectl: its SHA-256 checksum is":     func(s site) { s[kubernetesPath+Kubectl] += "!" },
		"tar.gz: its SHA-256 checksum is":      func(s site) { s[etcdPath+etcdRelease+".tar.gz"] += "!" },
		"kube-scheduler.sha256: 404 Not Found": func(s site) { delete(s, kubernetesPath+Scheduler+".sha256") },
		"SHA256SUMS has no checksum":           func(s site) { s[etcdPath+"SHA256SUMS"] = "<html>Sign in</html>" },
		"it has no " + etcdRelease + "/etcd":   func(s site) { s.publishEtcd(t, "etcdctl") },
		"nothing arrived": func(s site) {
			s[kubernetesPath+APIServer+".sha256"] = hang
			stallLimit = 50 * time.Millisecond
		},
	} {
		t.Run(want, func(t *testing.T) {
			defer func(limit time.Duration) { stallLimit = limit }(stallLimit)
			downloads := newSite(t)
			damage(downloads)
			options := downloads.serve(t)
			if _, err := Find(t.Context(), options); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v", err)
			}
			if left, _ := os.ReadDir(options.Cache); len(left) > 0 {
				t.Errorf("the cache holds %v", left)
			}
		})
	}
}

func TestOrderOfSources(t *testing.T) {
	micromamba := func(t *testing.T, script string) {
		if err := os.WriteFile(filepath.Join(os.Getenv("PATH"), "micromamba"), []byte("#!/bin/sh\nPATH=/usr/bin:/bin\n"+script), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	installs := `while [ "$1" != --prefix ]; do shift; done; mkdir -p "$2/bin"; cd "$2/bin"
		for p in kubelet ` + strings.Join(allPrograms, " ") + `; do echo "conda's $p" > $p; chmod +x $p; done`

	t.Run("conda-forge before the downloads", func(t *testing.T) {
		options := newSite(t).serve(t)
		micromamba(t, installs)
		mustFind(t, options, "conda's ")
	})
	t.Run("the downloads if conda-forge fails", func(t *testing.T) {
		options := newSite(t).serve(t)
		micromamba(t, "exit 1")
		mustFind(t, options, "the program ")
	})
	t.Run("both failures are told", func(t *testing.T) {
		options := site{}.serve(t)
		micromamba(t, "echo no such package; exit 1")
		_, err := Find(t.Context(), options)
		if text := fmt.Sprint(err); !strings.Contains(text, "no such package") || !strings.Contains(text, "404") {
			t.Errorf("got %v", err)
		}
	})
	t.Run("a named folder before the cache, and never a fallback from it", func(t *testing.T) {
		other := newSite(t).serve(t)
		micromamba(t, installs)
		named := mustFind(t, other, "conda's ")

		options := newSite(t).serve(t)
		mustFind(t, options, "the program ")
		t.Setenv(FolderVariable, string(named))
		mustFind(t, options, "conda's ")

		options.Folder = t.TempDir()
		if _, err := Find(t.Context(), options); err == nil || !strings.Contains(err.Error(), "has no executable etcd, kube-apiserver") {
			t.Errorf("got %v", err)
		}
	})
}

func TestParseVersion(t *testing.T) {
	for text, want := range map[string]string{"": DefaultVersion, "v1.29.4": "1.29.4", "1.35.0": "1.35.0", "1.34": DefaultVersion, "1.20": "", "latest": "", "../1.2.3": ""} {
		if got, err := ParseVersion(text); got != want || (err != nil) != (want == "") {
			t.Errorf("ParseVersion(%q) = %q, %v", text, got, err)
		}
	}
}
