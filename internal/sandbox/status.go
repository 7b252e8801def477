package sandbox

import (
	"context"
	"encoding/json"
	"os"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sandbox/controlplane"
)

// Status is what a sandbox is doing.
type Status struct {
	Running   bool
	Scheduler string
	// Logs is the folder of the logs.
	Logs string

	// The rest is known only while the sandbox runs.
	Processes []Process
	// Unreachable is why the API server did not answer.
	Unreachable       error
	Server, Version   string
	Nodes, ReadyNodes int
}

// A Process is one of a running sandbox's. Its PID is for display, and is 0 while it is being restarted.
type Process struct {
	Name string `json:"name"`
	PID  int    `json:"pid"`
	Log  string `json:"log"`
}

// Status looks at a sandbox and changes nothing.
func (f Folder) Status(ctx context.Context) (Status, error) {
	s, err := f.settings()
	if err != nil {
		return Status{}, err
	}
	status := Status{Scheduler: s.Scheduler, Logs: f.path(controlplane.LogFolder)}
	if status.Running, err = f.Running(); err != nil || !status.Running {
		return status, err
	}
	if text, err := os.ReadFile(f.path(processesFile)); err == nil {
		_ = json.Unmarshal(text, &status.Processes) // a damaged list is shown as an empty one
	}
	status.Unreachable = f.askServer(ctx, &status)
	return status, nil
}

func (f Folder) askServer(ctx context.Context, status *Status) error {
	config, err := f.clientConfig()
	if err != nil {
		return err
	}
	config.Timeout = 15 * time.Second
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	version, err := client.Discovery().ServerVersion()
	if err != nil {
		return err
	}
	status.Server, status.Version = config.Host, version.GitVersion
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	status.Nodes = len(nodes.Items)
	for i := range nodes.Items {
		if kube.NodeCondition(&nodes.Items[i], v1.NodeReady, "") == v1.ConditionTrue {
			status.ReadyNodes++
		}
	}
	return nil
}

// clientConfig names the context, because the user may have added others to the file and switched to one.
func (f Folder) clientConfig() (*rest.Config, error) {
	kubeconfig, err := clientcmd.LoadFromFile(f.Kubeconfig())
	if err != nil {
		return nil, err
	}
	overrides := &clientcmd.ConfigOverrides{}
	overrides.Context.Cluster, overrides.Context.AuthInfo = controlplane.ContextName, controlplane.ContextName
	config, err := clientcmd.NewNonInteractiveClientConfig(*kubeconfig, controlplane.ContextName, overrides, nil).ClientConfig()
	if err != nil {
		return nil, err
	}
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	return config, nil
}
