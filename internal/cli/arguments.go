package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-sched/berth/internal/text/printable"
)

// adviseOnArguments adds to a command's check of its arguments what to type for a file that lacks
// its -f, and for a step that lacks its quotes.
func adviseOnArguments(check cobra.PositionalArgs) cobra.PositionalArgs {
	if check == nil {
		check = cobra.ArbitraryArgs
	}
	return func(cmd *cobra.Command, args []string) error {
		err := check(cmd, args)
		steps, _ := cmd.Flags().GetStringArray("then") // A command without the flag has no steps.
		if i := slices.IndexFunc(steps, isOneWord); i >= 0 && len(args) > 0 {
			return fmt.Errorf("a step is one argument, so put all of it in quotes, as in: %s",
				printable.Command("--then", strings.Join(append([]string{steps[i]}, args...), " ")))
		}
		var corrected, files []string
		for _, arg := range args {
			if namesFile(arg, err == nil) {
				files, corrected = append(files, arg), append(corrected, "-f")
			}
			corrected = append(corrected, arg)
		}
		switch {
		case len(files) > 0:
			given, _ := cmd.Flags().GetStringArray("filename")
			for _, file := range given {
				corrected = append(corrected, "-f", file)
			}
			return fmt.Errorf("%s needs -f before it, as each file or folder does: %s %s", printable.Command(files[0]), cmd.CommandPath(), printable.Command(corrected...))
		case len(args) > 0 && check(cmd, args[:1]) != nil:
			return fmt.Errorf("%s takes no arguments, and got %q; files go after -f, and steps after --then", cmd.CommandPath(), args[0])
		}
		return err
	}
}

func isOneWord(step string) bool { return len(strings.Fields(step)) == 1 }

var manifestFile = regexp.MustCompile(`(?i)\.(ya?ml|json)(\.gz)?$`)

// namesFile is sparing where the word may be a subject: deploy/web may well be both a Deployment and a folder.
func namesFile(word string, mayBeSubject bool) bool {
	if word == "-" || filepath.IsAbs(word) || strings.HasPrefix(word, ".") {
		return true
	}
	_, err := os.Stat(word)
	if mayBeSubject {
		return err == nil && (manifestFile.MatchString(word) || strings.HasSuffix(word, "/"))
	}
	return err == nil || manifestFile.MatchString(word)
}
