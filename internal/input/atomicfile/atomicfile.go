// Package atomicfile replaces a file whole or not at all.
//
// The libraries for this do less: google/renameio has no atomic write on Windows, moby's atomicwriter refuses
// symbolic links and devices and ignores the umask, and natefinch/atomic renames over a link or /dev/stdout.
package atomicfile

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Write gives path the content that fill writes. If fill fails, the disk is full or ctx ends, the
// file stays as it was and nothing is left beside it. A file that exists keeps its permissions, a
// new one gets perm less the umask, and a symbolic link keeps pointing at the new content.
// A pipe or device, such as /dev/stdout, cannot be replaced and is written directly.
func Write(ctx context.Context, path string, perm fs.FileMode, fill func(io.Writer) error) error {
	err := write(ctx, path, perm, fill)
	if err == nil {
		return nil
	}
	// The temporary file's name would only puzzle the reader.
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("writing %s: %w", path, err)
}

// WriteBytes is Write for content that is already in memory.
func WriteBytes(path string, perm fs.FileMode, content []byte) error {
	return Write(context.Background(), path, perm, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

func write(ctx context.Context, path string, perm fs.FileMode, fill func(io.Writer) error) error {
	old, err := os.Stat(path)
	exists := err == nil
	if exists && !old.Mode().IsRegular() {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		defer file.Close()
		return stream(ctx, file, fill)
	}
	if exists {
		perm = old.Mode().Perm()
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	}

	// os.CreateTemp would ignore the umask.
	temporary := filepath.Join(filepath.Dir(path), ".berth-"+rand.Text()+".tmp")
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	defer os.Remove(temporary)
	defer file.Close()
	if exists {
		if err := file.Chmod(perm); err != nil {
			return err
		}
	}
	if err := stream(ctx, file, fill); err != nil {
		return err
	}
	if err := errors.Join(file.Sync(), file.Close(), ctx.Err()); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}

func stream(ctx context.Context, file io.Writer, fill func(io.Writer) error) error {
	buffer := bufio.NewWriterSize(interruptible{ctx, file}, 256<<10)
	if err := fill(buffer); err != nil {
		return err
	}
	return buffer.Flush()
}

type interruptible struct {
	ctx context.Context
	io.Writer
}

func (w interruptible) Write(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	return w.Writer.Write(p)
}
