package release

import "runtime/debug"

// version is set by the linker in make dist.
var version string

// Version is the version of the archive or module that this program came from, or "devel".
func Version() string {
	if version != "" {
		return version
	}
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" && build.Main.Version != "(devel)" {
		return build.Main.Version
	}
	return "devel"
}
