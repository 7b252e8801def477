package nodeset_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

func drawSet(t *rapid.T, nodes int) (set nodeset.Set, members []int) {
	set = nodeset.New(nodes)
	for node, in := range rapid.SliceOfN(rapid.Bool(), nodes, nodes).Draw(t, "members") {
		if in {
			set.Add(node)
			members = append(members, node)
		}
	}
	return set, members
}

func expect(t *rapid.T, what string, got nodeset.Set, among []int, keep func(int) bool) {
	want := slices.DeleteFunc(slices.Clone(among), func(node int) bool { return !keep(node) })
	if members := slices.Collect(got.All()); !slices.Equal(members, want) || got.Count() != len(want) {
		t.Fatalf("%s = %v, want %v", what, members, want)
	}
}

func TestSetsActAsLists(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes := rapid.IntRange(0, 200).Draw(t, "nodes")
		a, members := drawSet(t, nodes)
		b, _ := drawSet(t, nodes)
		for n, node := range append(slices.Clone(members), -1) {
			if got := a.Nth(n); got != node || n == 0 && a.First() != node {
				t.Fatalf("Nth(%d) = %d and First = %d in %v", n, got, a.First(), members)
			}
		}
		bound := rapid.IntRange(0, nodes).Draw(t, "bound")
		if want, _ := slices.BinarySearch(members, bound); a.CountBelow(bound) != want {
			t.Fatalf("CountBelow(%d) = %d in %v", bound, a.CountBelow(bound), members)
		}
		outside := func(node int) bool { return !b.Has(node) }
		if a.Intersects(b) != slices.ContainsFunc(members, b.Has) || a.Within(b) == slices.ContainsFunc(members, outside) {
			t.Fatalf("Intersects = %t and Within = %t", a.Intersects(b), a.Within(b))
		}
		kept, moved := a.Clone(), nodeset.Full(nodes)
		if moved.Count() != nodes {
			t.Fatalf("Full(%d) has %d", nodes, moved.Count())
		}
		kept.Move(b, moved)
		expect(t, "kept", kept, members, outside)
		expect(t, "moved", moved, members, b.Has)
		kept.Or(moved)
		expect(t, "their union", kept, members, a.Has)
	})
}

func TestColumnsActAsLists(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes := rapid.IntRange(1, 200).Draw(t, "nodes")
		value := rapid.Int64Range(0, 1<<rapid.IntRange(0, 40).Draw(t, "bits"))
		column := nodeset.NewColumn(nodes)
		column.Put(0, value.Draw(t, "overwritten"))
		values := rapid.SliceOfN(value, nodes, nodes).Draw(t, "values")
		for word, chunk := range slices.Collect(slices.Chunk(values, nodeset.WordSize)) {
			column.PutWord(word, chunk)
		}
		patched := rapid.IntRange(0, nodes-1).Draw(t, "patched")
		values[patched] = value.Draw(t, "patch")
		column.Put(patched, values[patched])
		for node, want := range values {
			if got := column.Get(node); got != want {
				t.Fatalf("Get(%d) = %d, want %d", node, got, want)
			}
		}

		set, members := drawSet(t, nodes)
		bound, kept := value.Draw(t, "bound")-1, set.Clone()
		column.KeepAtMost(kept, bound)
		expect(t, "KeepAtMost", kept, members, func(node int) bool { return values[node] <= bound })
		if len(members) == 0 {
			return
		}
		var among []int64
		for _, node := range members {
			among = append(among, values[node])
		}
		kept = set.Clone()
		if lowest := column.KeepLowest(kept); lowest != slices.Min(among) {
			t.Fatalf("KeepLowest = %d of %v", lowest, among)
		}
		expect(t, "KeepLowest", kept, members, func(node int) bool { return values[node] == slices.Min(among) })
		highest, reached := column.KeepHighest(set, bound)
		if reached != (slices.Max(among) >= bound) || reached && highest != slices.Max(among) {
			t.Fatalf("KeepHighest = %d, %t of %v", highest, reached, among)
		}
		if reached {
			expect(t, "KeepHighest", set, members, func(node int) bool { return values[node] == highest })
		}
	})
}
