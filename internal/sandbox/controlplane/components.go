package controlplane

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"sigs.k8s.io/yaml"

	"github.com/berth-sched/berth/internal/sandbox/programs"
)

// Berth names the process of berth as the scheduler.
const Berth = "berth"

// serviceRange is where Services get their addresses, as in a cluster made by kubeadm.
const serviceRange = "10.96.0.0/12"

// workloadAdmission lists the default plugins that would change or refuse an object that a cluster has already admitted.
const workloadAdmission = "NamespaceLifecycle,LimitRanger,ServiceAccount,TaintNodesByCondition,PodSecurity,Priority," +
	"DefaultTolerationSeconds,DefaultStorageClass,RuntimeClass,ResourceQuota"

func (c *ControlPlane) etcd(peerPort int) Process {
	return Process{
		Name: programs.Etcd,
		Path: c.options.Programs.Path(programs.Etcd),
		Args: []string{
			"--name=sandbox",
			"--data-dir=" + filepath.Join(c.options.Dir, DataFolder),
			"--listen-client-urls=" + localURL(c.etcdPort),
			"--advertise-client-urls=" + localURL(c.etcdPort),
			"--listen-peer-urls=" + localURL(peerPort),
			"--initial-advertise-peer-urls=" + localURL(peerPort),
			"--initial-cluster=sandbox=" + localURL(peerPort),
			"--client-cert-auth",
			"--trusted-ca-file=" + c.keys.cert(etcdAuthority),
			"--cert-file=" + c.keys.cert(etcdIdentity),
			"--key-file=" + c.keys.key(etcdIdentity),
			"--peer-client-cert-auth",
			"--peer-trusted-ca-file=" + c.keys.cert(etcdAuthority),
			"--peer-cert-file=" + c.keys.cert(etcdIdentity),
			"--peer-key-file=" + c.keys.key(etcdIdentity),
			"--logger=zap",
			"--quota-backend-bytes=" + strconv.FormatInt(8<<30, 10),
		},
		ReadyURL: localURL(c.etcdPort) + "/health",
	}
}

func (c *ControlPlane) apiServer() Process {
	return Process{
		Name: programs.APIServer,
		Path: c.options.Programs.Path(programs.APIServer),
		Args: append(c.servingArgs(c.options.Port),
			"--etcd-servers="+localURL(c.etcdPort),
			"--etcd-cafile="+c.keys.cert(etcdAuthority),
			"--etcd-certfile="+c.keys.cert(etcdIdentity),
			"--etcd-keyfile="+c.keys.key(etcdIdentity),
			// Endpoints may not hold a loopback address, so the "kubernetes" Service gets none.
			"--advertise-address="+loopback,
			"--endpoint-reconciler-type=none",
			"--authorization-mode=RBAC",
			"--requestheader-client-ca-file="+c.keys.cert(frontProxyAuthority),
			"--requestheader-username-headers=X-Remote-User",
			"--requestheader-group-headers=X-Remote-Group",
			"--requestheader-extra-headers-prefix=X-Remote-Extra-",
			"--service-account-issuer=https://kubernetes.default.svc.cluster.local",
			"--service-account-key-file="+c.keys.key(tokenSigner),
			"--service-account-signing-key-file="+c.keys.key(tokenSigner),
			"--service-cluster-ip-range="+serviceRange,
			"--egress-selector-config-file="+c.configPath(egressFile),
			// A node's name would be looked up in the user's DNS.
			"--kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname",
			"--allow-privileged=true",
			// Without this, an open watch holds up the shutdown for a minute.
			"--shutdown-send-retry-after=true",
		),
		ReadyURL: c.URL() + "/readyz",
	}
}

func (c *ControlPlane) servingArgs(port int) []string {
	return []string{
		"--bind-address=" + loopback,
		"--secure-port=" + strconv.Itoa(port),
		"--tls-cert-file=" + c.keys.cert(servingIdentity),
		"--tls-private-key-file=" + c.keys.key(servingIdentity),
		"--client-ca-file=" + c.keys.cert(clusterAuthority),
	}
}

// StartControllerManager launches kube-controller-manager with all of its default controllers and timings,
// unless args change them.
func (c *ControlPlane) StartControllerManager(ctx context.Context, args ...string) error {
	// One identity for all controllers saves fetching a token for each, which takes seconds.
	user := User{Name: "system:kube-controller-manager", Groups: Admin.Groups}
	kubeconfig := c.configPath("kube-controller-manager.kubeconfig")
	if err := c.WriteKubeconfig(kubeconfig, user); err != nil {
		return err
	}
	port, err := FreePort()
	if err != nil {
		return err
	}
	return c.Launch(ctx, Process{
		Name: programs.ControllerManager,
		Path: c.options.Programs.Path(programs.ControllerManager),
		Args: slices.Concat(c.servingArgs(port), []string{
			"--kubeconfig=" + kubeconfig,
			"--leader-elect=false",
			"--kube-api-qps=1000",
			"--kube-api-burst=2000",
			"--root-ca-file=" + c.keys.cert(clusterAuthority),
			"--service-account-private-key-file=" + c.keys.key(tokenSigner),
			// It creates this folder, by default under /usr.
			"--flex-volume-plugin-dir=" + c.configPath("volume-plugins"),
		}, args),
		ReadyURL: localURL(port) + "/healthz",
	})
}

// StartScheduler launches the stock kube-scheduler. See SchedulerConfig for the configuration, which may be empty.
func (c *ControlPlane) StartScheduler(ctx context.Context, configuration []byte) error {
	return c.startScheduler(ctx, Process{Name: programs.Scheduler, Path: c.options.Programs.Path(programs.Scheduler)}, "/healthz", configuration)
}

// StartBerth launches `berth run`, from the given executable, with what kube-scheduler would get.
func (c *ControlPlane) StartBerth(ctx context.Context, executable string, configuration []byte) error {
	return c.startScheduler(ctx, Process{Name: Berth, Path: executable, Args: []string{"run", "--in-sandbox"}}, "/readyz", configuration)
}

func (c *ControlPlane) startScheduler(ctx context.Context, scheduler Process, readyPath string, configuration []byte) error {
	config, err := c.SchedulerConfig(configuration)
	if err != nil {
		return err
	}
	port, err := FreePort()
	if err != nil {
		return err
	}
	scheduler.Args = slices.Concat(scheduler.Args, c.servingArgs(port), []string{"--config=" + config})
	scheduler.ReadyURL = localURL(port) + readyPath
	return c.Launch(ctx, scheduler)
}

// SchedulerConfig writes a KubeSchedulerConfiguration that points at this control plane, whichever cluster the given
// one names, and returns its path. The scheduler is SchedulerUser. Unless the configuration says otherwise, its client
// limit is lifted and it elects no leader.
func (c *ControlPlane) SchedulerConfig(configuration []byte) (string, error) {
	kubeconfig := c.configPath("scheduler.kubeconfig")
	if err := c.WriteKubeconfig(kubeconfig, SchedulerUser); err != nil {
		return "", err
	}
	// Untyped, so that the scheduler itself judges every field, in its own release's terms.
	config := map[string]any{"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
	var given map[string]any
	if err := yaml.Unmarshal(configuration, &given); err != nil {
		return "", fmt.Errorf("the scheduler's configuration: %w", err)
	}
	maps.Copy(config, given)
	section(config, "clientConnection", map[string]any{"qps": 5000, "burst": 5000})["kubeconfig"] = kubeconfig
	section(config, "leaderElection", map[string]any{"leaderElect": false})
	text, err := yaml.Marshal(config)
	if err != nil {
		return "", err
	}
	path := c.configPath("scheduler.yaml")
	return path, os.WriteFile(path, text, 0o600)
}

// section fills in the defaults of one section of the configuration, and returns that section.
func section(config map[string]any, name string, defaults map[string]any) map[string]any {
	given, _ := config[name].(map[string]any)
	maps.Copy(defaults, given)
	config[name] = defaults
	return defaults
}
