package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

// markExclusive refuses two flags together, with the reason. Cobra's own check comes later, and serves the completion.
func markExclusive(cmd *cobra.Command, first, second, reason string) {
	cmd.MarkFlagsMutuallyExclusive(first, second)
	earlier := cmd.PreRunE
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed(first) && cmd.Flags().Changed(second) {
			return fmt.Errorf("give --%s or --%s, and not both: %s", first, second, reason)
		}
		if earlier == nil {
			return nil
		}
		return earlier(cmd, args)
	}
}

func markNodeFlagsExclusive(cmd *cobra.Command) {
	markExclusive(cmd, "nodes", "node-names", "there is one node for each name")
}
