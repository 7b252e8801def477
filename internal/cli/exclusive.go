package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

// markExclusive refuses two flags together, with the reason. Cobra's own check comes later, and serves the completion.
func markExclusive(cmd *cobra.Command, first, second, reason string) {
	cmd.MarkFlagsMutuallyExclusive(first, second)
	beforeRun(cmd, func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed(first) && cmd.Flags().Changed(second) {
			return fmt.Errorf("give --%s or --%s, and not both: %s", first, second, reason)
		}
		return nil
	})
}

func markNodeFlagsExclusive(cmd *cobra.Command) {
	markExclusive(cmd, "nodes", "node-names", "there is one node for each name")
}
