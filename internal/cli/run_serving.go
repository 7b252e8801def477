package cli

import (
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-sched/berth/internal/live/serve"
)

type servingFlags struct {
	address                       net.IP
	port                          uint16
	authentication, authorization string
	minVersion                    string
	cipherSuites                  []string
	options                       serve.Options
}

func (f *servingFlags) register(set *pflag.FlagSet) {
	set.IPVar(&f.address, "bind-address", net.IPv4zero, "the address of the health and metrics port")
	set.Uint16Var(&f.port, "secure-port", 10259, "the health and metrics port; 0 serves nothing")
	set.StringVar(&f.options.CertFile, "tls-cert-file", "", "the serving certificate (default self-signed)")
	set.StringVar(&f.options.KeyFile, "tls-private-key-file", "", "its key")
	set.StringVar(&f.minVersion, "tls-min-version", "VersionTLS12", "VersionTLS12 or VersionTLS13")
	set.StringSliceVar(&f.cipherSuites, "tls-cipher-suites", nil, "the cipher suites for TLS 1.2 (default Go's)")
	set.StringVar(&f.options.ClientCAFile, "client-ca-file", "", "verifies client certificates (default the cluster's client CA)")
	set.StringVar(&f.authentication, "authentication-kubeconfig", "", "the credentials for reviewing tokens (default the scheduler's own)")
	set.StringVar(&f.authorization, "authorization-kubeconfig", "", "the credentials for reviewing access (default the scheduler's own)")
	set.StringSliceVar(&f.options.OpenPaths, "authorization-always-allow-paths", []string{"/healthz", "/readyz", "/livez"}, "the paths that anyone may get")
	set.BoolVar(&f.options.Profiling, "profiling", true, "serve /debug/pprof/ to those who are authorised")
}

// complete returns nil if nothing is to be served.
func (f *servingFlags) complete(file *configv1.KubeSchedulerConfiguration, own *rest.Config) (*serve.Options, error) {
	if f.port == 0 {
		return nil, nil
	}
	options := f.options
	options.Address = net.JoinHostPort(f.address.String(), strconv.Itoa(int(f.port)))
	options.Profiling = *file.EnableProfiling
	var err error
	if options.MinTLSVersion, err = tlsVersion(f.minVersion); err != nil {
		return nil, err
	}
	if options.CipherSuites, err = cipherSuites(f.cipherSuites); err != nil {
		return nil, err
	}
	if options.Authentication, err = reviewer(f.authentication, own); err != nil {
		return nil, fmt.Errorf("--authentication-kubeconfig: %w", err)
	}
	if options.Authorization, err = reviewer(f.authorization, own); err != nil {
		return nil, fmt.Errorf("--authorization-kubeconfig: %w", err)
	}
	return &options, nil
}

func reviewer(kubeconfig string, own *rest.Config) (*rest.Config, error) {
	if kubeconfig == "" {
		return own, nil
	}
	return loadKubeconfig(kubeconfig, &clientcmd.ConfigOverrides{})
}

// tlsVersion accepts kube-scheduler's names for the versions before 1.2, but never serves those.
func tlsVersion(name string) (uint16, error) {
	switch name {
	case "", "VersionTLS10", "VersionTLS11", "VersionTLS12":
		return tls.VersionTLS12, nil
	case "VersionTLS13":
		return tls.VersionTLS13, nil
	}
	return 0, fmt.Errorf("--tls-min-version must be VersionTLS12 or VersionTLS13, not %q", name)
}

func cipherSuites(names []string) ([]uint16, error) {
	known := slices.Concat(tls.CipherSuites(), tls.InsecureCipherSuites())
	var ids []uint16
	for _, name := range names {
		// Kubernetes also takes the ChaCha20 suites without their hash.
		i := slices.IndexFunc(known, func(suite *tls.CipherSuite) bool { return suite.Name == name || suite.Name == name+"_SHA256" })
		if i < 0 {
			return nil, fmt.Errorf("--tls-cipher-suites: unknown suite %q", name)
		}
		ids = append(ids, known[i].ID)
	}
	return ids, nil
}
