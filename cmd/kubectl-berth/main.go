// Command kubectl-berth is berth under the name by which kubectl finds a plugin.
package main

import (
	"os"

	"github.com/berth-sched/berth/internal/cli"
)

func main() {
	os.Exit(cli.Main())
}
