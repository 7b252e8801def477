package cli

import "testing"

func TestTheHeapGrowsLessTheLargerItIs(t *testing.T) {
	for _, test := range []struct {
		liveMebibytes     uint64
		loading, changing int
	}{{0, 700, 700}, {50, 700, 700}, {260, 200, 200}, {520, 50, 100}, {4000, 40, 100}} {
		live := test.liveMebibytes << 20
		if loading, changing := gcPercent(live, false), gcPercent(live, true); loading != test.loading || changing != test.changing {
			t.Errorf("with %d MiB live, GOGC is %d and then %d; want %d and %d", test.liveMebibytes, loading, changing, test.loading, test.changing)
		}
	}
}
