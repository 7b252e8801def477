package main

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"errors"
	"io"
	"time"
)

// A file is an entry of an archive: some content, or a symbolic link.
type file struct {
	name       string
	content    []byte
	executable bool
	linkTo     string
}

// packedAt is fixed, so that one commit always gives the same archives.
var packedAt = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

func packTar(out io.Writer, folder string, files []file) error {
	compressed := gzip.NewWriter(out)
	archive := tar.NewWriter(compressed)
	for _, f := range files {
		header := &tar.Header{Name: folder + "/" + f.name, Size: int64(len(f.content)), Mode: 0o644, ModTime: packedAt}
		if f.executable {
			header.Mode = 0o755
		}
		if f.linkTo != "" {
			header.Typeflag, header.Linkname, header.Mode = tar.TypeSymlink, f.linkTo, 0o777
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(f.content); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), compressed.Close())
}

func packZip(out io.Writer, folder string, files []file) error {
	archive := zip.NewWriter(out)
	for _, f := range files {
		entry, err := archive.CreateHeader(&zip.FileHeader{Name: folder + "/" + f.name, Method: zip.Deflate, Modified: packedAt})
		if err != nil {
			return err
		}
		if _, err := entry.Write(f.content); err != nil {
			return err
		}
	}
	return archive.Close()
}
