package live

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/version"

	"github.com/berth-sched/berth/internal/kube/release"
)

// Version describes this program as a Kubernetes component does. The number is that of the release that it decides as,
// since alerts compare it with the other components'. berth's own follows as build metadata: v1.34.0+berth.v0.5.0.
func Version(kubernetes release.Release) version.Info {
	number := kubernetes.Number()
	info := version.Info{
		Major: strconv.Itoa(int(number.Major)), Minor: strconv.Itoa(int(number.Minor)),
		GitVersion: fmt.Sprintf("v%s.0+berth.%s", number, strings.ReplaceAll(release.Version(), "+", ".")),
		GoVersion:  runtime.Version(), Compiler: runtime.Compiler, Platform: runtime.GOOS + "/" + runtime.GOARCH,
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range build.Settings {
			switch setting.Key {
			case "vcs.revision":
				info.GitCommit = setting.Value
			case "vcs.time":
				info.BuildDate = setting.Value
			case "vcs.modified":
				info.GitTreeState = map[string]string{"true": "dirty", "false": "clean"}[setting.Value]
			}
		}
	}
	return info
}
