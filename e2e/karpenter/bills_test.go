package karpenter_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/berth-sched/berth/internal/kube/nodetype"
)

// A billFile keeps Karpenter's side of the comparison, which takes far longer than berth's. The empty name keeps nothing.
type billFile string

const (
	billHeading = "seed\tproblem\tfirst\tconsolidated\tmoves\ttimeouts\tquiet\n"
	billLine    = "%d\t%s\t%v\t%v\t%d\t%d\t%t\n"
)

// find returns the bill of the problem with this digest.
func (f billFile) find(t *testing.T, problem string) (b bill, found bool) {
	t.Helper()
	text, err := os.ReadFile(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return b, false
	}
	check(t, err)
	for line := range strings.Lines(strings.TrimPrefix(string(text), billHeading)) {
		var (
			seed                     uint64
			own, first, consolidated string
		)
		_, err := fmt.Sscanf(line, billLine, &seed, &own, &first, &consolidated, &b.Moves, &b.Timeouts, &b.Quiet)
		check(t, err)
		if own == problem {
			b.First, err = nodetype.ParsePrice(first)
			check(t, err)
			b.Consolidated, err = nodetype.ParsePrice(consolidated)
			check(t, err)
			return b, true
		}
	}
	return b, false
}

func (f billFile) add(t *testing.T, seed uint64, problem string, b bill) {
	t.Helper()
	if f == "" {
		return
	}
	file, err := os.OpenFile(string(f), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	check(t, err)
	info, err := file.Stat()
	check(t, err)
	text := fmt.Sprintf(billLine, seed, problem, b.First, b.Consolidated, b.Moves, b.Timeouts, b.Quiet)
	if info.Size() == 0 {
		text = billHeading + text
	}
	_, err = file.WriteString(text)
	check(t, errors.Join(err, file.Close()))
}

// digest tells a problem from any other that a changed generator makes of the same seed.
func digest(t *testing.T, files ...string) string {
	t.Helper()
	hash := sha256.New()
	for _, file := range files {
		text, err := os.ReadFile(file)
		check(t, err)
		hash.Write(text)
	}
	return fmt.Sprintf("%.6x", hash.Sum(nil))
}
