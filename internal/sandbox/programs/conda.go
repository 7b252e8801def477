package programs

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// condaEtcdVersion is the newest etcd on conda-forge.
const condaEtcdVersion = "3.4.16"

// condaForge is a source only where micromamba is installed.
func condaForge() []source {
	micromamba, err := exec.LookPath("micromamba")
	if err != nil {
		return nil
	}
	return []source{{name: "conda-forge", fetch: func(ctx context.Context, version string, into Folder, _ io.Writer) error {
		return fetchFromConda(ctx, micromamba, version, into)
	}}}
}

// fetchFromConda keeps only the programs, which need nothing else from their environment.
func fetchFromConda(ctx context.Context, micromamba, version string, into Folder) error {
	prefix := into.Path("environment")
	create := exec.CommandContext(ctx, micromamba, "create", "--yes", "--quiet", "--prefix", prefix,
		"--override-channels", "--channel", "conda-forge",
		"etcd=="+condaEtcdVersion, "kubernetes-server=="+version, "kubernetes-client=="+version)
	create.WaitDelay = time.Second
	if output, err := create.CombinedOutput(); err != nil {
		return fmt.Errorf("micromamba: %w: %s", err, strings.Join(strings.Fields(string(output)), " "))
	}
	for _, program := range allPrograms {
		if err := os.Rename(filepath.Join(prefix, "bin", program), into.Path(program)); err != nil {
			return err
		}
	}
	return os.RemoveAll(prefix)
}
