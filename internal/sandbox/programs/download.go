package programs

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"runtime"
	"strings"
	"time"
)

const (
	kubernetesReleases = "https://dl.k8s.io/release"
	etcdReleases       = "https://github.com/etcd-io/etcd/releases/download"
	// officialEtcdVersion can open the data of conda-forge's etcd, which a 3.6 release could not.
	officialEtcdVersion = "3.5.21"

	// largestFile is several times the size of kube-apiserver.
	largestFile = 1 << 30
)

// stallLimit ends a download that has received nothing for this long. Tests shorten it.
var stallLimit = 30 * time.Second

func officialDownloads() source {
	return source{name: "the official downloads", fetch: func(ctx context.Context, version string, into Folder, progress io.Writer) error {
		base := fmt.Sprintf("%s/v%s/bin/linux/%s/", mirror(KubernetesMirrorVariable, kubernetesReleases), version, runtime.GOARCH)
		for _, program := range kubernetesPrograms {
			if err := download(ctx, base+program, base+program+".sha256", into.Path(program), progress); err != nil {
				return err
			}
		}
		return downloadEtcd(ctx, into, progress)
	}}
}

func mirror(variable, official string) string {
	return strings.TrimSuffix(cmp.Or(os.Getenv(variable), official), "/")
}

func downloadEtcd(ctx context.Context, into Folder, progress io.Writer) error {
	base := fmt.Sprintf("%s/v%s/", mirror(EtcdMirrorVariable, etcdReleases), officialEtcdVersion)
	release := fmt.Sprintf("etcd-v%s-linux-%s", officialEtcdVersion, runtime.GOARCH)
	archive := into.Path(release + ".tar.gz")
	if err := download(ctx, base+release+".tar.gz", base+"SHA256SUMS", archive, progress); err != nil {
		return err
	}
	if err := extract(archive, release+"/"+Etcd, into.Path(Etcd)); err != nil {
		return fmt.Errorf("%s.tar.gz: %w", release, err)
	}
	return os.Remove(archive)
}

// download saves url as an executable file and checks it against the checksum published at checksumURL.
func download(ctx context.Context, url, checksumURL, target string, progress io.Writer) error {
	name := path.Base(url)
	var published string
	err := get(ctx, checksumURL, func(body io.Reader, _ int64) error {
		list, err := io.ReadAll(io.LimitReader(body, 1<<20))
		published = checksumOf(name, string(list))
		return err
	})
	if err != nil {
		return err
	}
	if published == "" {
		return fmt.Errorf("%s has no checksum for %s", checksumURL, name)
	}
	return get(ctx, url, func(body io.Reader, size int64) error {
		digest, progressDots := sha256.New(), &progressDots{out: progress, name: name, size: size}
		defer progressDots.finish()
		if err := writeExecutable(target, io.TeeReader(body, io.MultiWriter(digest, progressDots))); err != nil {
			return err
		}
		if actual := hex.EncodeToString(digest.Sum(nil)); !strings.EqualFold(actual, published) {
			return fmt.Errorf("its SHA-256 checksum is %s, but the published one is %s", actual, published)
		}
		return nil
	})
}

// checksumOf reads Kubernetes' form, a bare checksum, and etcd's, the output of sha256sum.
func checksumOf(name, list string) string {
	for line := range strings.Lines(list) {
		fields := strings.Fields(line)
		named := len(fields) == 1 || len(fields) == 2 && strings.TrimPrefix(fields[1], "*") == name
		if named && len(fields[0]) == 2*sha256.Size {
			return fields[0]
		}
	}
	return ""
}

func get(ctx context.Context, url string, read func(body io.Reader, size int64) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := time.AfterFunc(stallLimit, func() { cancel(fmt.Errorf("nothing arrived for %v", stallLimit)) })
	defer stalled.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, response.Status)
	}
	if err := read(io.TeeReader(response.Body, watchdog{stalled}), response.ContentLength); err != nil {
		return fmt.Errorf("%s: %w", url, err)
	}
	return nil
}

// A watchdog resets its timer for as long as bytes arrive.
type watchdog struct{ timer *time.Timer }

func (w watchdog) Write(p []byte) (int, error) {
	w.timer.Reset(stallLimit)
	return len(p), nil
}

// A progressDots prints a dot for each twentieth of a download, which reads well on a terminal and in a log.
type progressDots struct {
	out            io.Writer
	name           string
	size, received int64
	dots           int64
}

func (m *progressDots) Write(p []byte) (int, error) {
	if m.received == 0 {
		fmt.Fprintf(m.out, "  %-32s ", m.name)
	}
	m.received += int64(len(p))
	for ; m.size > 0 && m.dots < 20*m.received/m.size; m.dots++ {
		fmt.Fprint(m.out, ".")
	}
	return len(p), nil
}

func (m *progressDots) finish() {
	if m.received > 0 {
		fmt.Fprintf(m.out, " %d MB\n", m.received/1e6)
	}
}

func extract(archive, member, target string) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	for members := tar.NewReader(unzipped); ; {
		switch header, err := members.Next(); {
		case errors.Is(err, io.EOF):
			return fmt.Errorf("it has no %s", member)
		case err != nil:
			return err
		case path.Clean(header.Name) == member && header.Typeflag == tar.TypeReg:
			return writeExecutable(target, members)
		}
	}
}

func writeExecutable(target string, content io.Reader) error {
	file, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o755)
	if err != nil {
		return err
	}
	written, err := io.Copy(file, io.LimitReader(content, largestFile))
	if written == largestFile {
		err = errors.New("it is larger than 1 GiB")
	}
	return errors.Join(err, file.Sync(), file.Close())
}
