package cli

import (
	"cmp"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/berth-sched/berth/internal/input/atomicfile"
	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/scheduler/profile"
)

// override puts the flags, and their defaults, into the configuration, which then says all that berth goes by.
func (f *runFlags) override(file *profile.Config) {
	source := file.Source
	f.election.override(f.set, source, schedulerNames(file))
	source.EnableProfiling = setting(f.set, "profiling", &f.serving.options.Profiling, source.EnableProfiling)
	connection := &source.ClientConnection
	connection.Kubeconfig = cmp.Or(f.kubeconfig, connection.Kubeconfig)
	connection.QPS = setting(f.set, "kube-api-qps", f.qps, connection.QPS)
	connection.Burst = setting(f.set, "kube-api-burst", f.burst, connection.Burst)
	connection.ContentType = cmp.Or(f.contentType, connection.ContentType, runtime.ContentTypeProtobuf)
}

// writeConfig asks no cluster for its release. Unless one is named, it lists the plugins that every release has,
// and a scheduler that reads the file adds the rest of its own.
func (f *runFlags) writeConfig(file *profile.Config) error {
	completed, err := file.Complete(release.Nearest(cmp.Or(f.kubernetes.number, release.Oldest.Number())))
	if err != nil {
		return err
	}
	text, err := yaml.Marshal(completed)
	if err != nil {
		return err
	}
	// It may hold an extender's private key.
	return atomicfile.WriteBytes(f.writeConfigTo, 0o600, text)
}
