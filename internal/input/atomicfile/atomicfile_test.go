package atomicfile

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func oldFile(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "cluster.yaml")
	if err := os.WriteFile(path, []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func expectOnly(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("the file holds %.20q (%v), want %q", got, err, want)
	}
	if entries, _ := os.ReadDir(filepath.Dir(path)); len(entries) != 1 {
		t.Errorf("the folder holds %v", entries)
	}
}

func TestReplacingKeepsPermissionsAndLinks(t *testing.T) {
	path := oldFile(t)
	link := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(path, link); err != nil {
		t.Fatal(err)
	}
	if err := WriteBytes(link, 0o666, []byte("new")); err != nil {
		t.Fatal(err)
	}
	expectOnly(t, path, "new")
	if info, _ := os.Stat(path); info.Mode().Perm() != 0o600 {
		t.Errorf("the mode is now %v", info.Mode())
	}
}

func TestAFailedWriteLeavesTheOldFile(t *testing.T) {
	path := oldFile(t)
	err := Write(t.Context(), path, 0o666, func(w io.Writer) error {
		_, _ = w.Write(make([]byte, 1<<20))
		return syscall.ENOSPC
	})
	if !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("got %v", err)
	}
	expectOnly(t, path, "old")
}

func TestAnInterruptedWriteLeavesTheOldFile(t *testing.T) {
	path := oldFile(t)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	err := Write(ctx, path, 0o666, func(w io.Writer) error {
		_, err := w.Write(make([]byte, 1<<20))
		interrupt()
		return err
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	expectOnly(t, path, "old")
}
