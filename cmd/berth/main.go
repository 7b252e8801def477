// Command berth places Kubernetes pods as kube-scheduler does, and says why.
package main

import (
	"os"

	"github.com/berth-sched/berth/internal/cli"
)

func main() {
	os.Exit(cli.Main())
}
