// Package release has the releases of Kubernetes whose decisions berth makes, and all that differs between them.
// Other packages ask a [Release] for a [Behaviour] or a field, and never compare version numbers.
//
// It also names this build of berth.
package release

import (
	"cmp"
	"slices"
)

// A Release is a minor release of Kubernetes, as its newest patch behaves with the default feature gates.
// The zero value stands for none.
type Release struct {
	number     Number
	behaviours uint64
}

// All are the releases that berth matches, oldest first.
var All = func() (all []Release) {
	var r Release
	for _, row := range table {
		r.number = row.number
		r = r.With(row.starts...).Without(row.ends...)
		all = append(all, r)
	}
	return all
}()

// The ends of the range.
var Oldest, Newest = All[0], All[len(All)-1]

// Nearest returns the release that has the number, or else the end of the range that is nearest to it.
func Nearest(n Number) Release {
	at, _ := slices.BinarySearchFunc(All, n, func(r Release, n Number) int { return r.number.Compare(n) })
	return All[min(at, len(All)-1)]
}

// OrNewest returns the release, or the newest for the zero value.
func (r Release) OrNewest() Release { return cmp.Or(r, Newest) }

// Number returns the release's number.
func (r Release) Number() Number { return r.number }

func (r Release) String() string { return r.number.String() }

// Has reports whether the release behaves in this way.
func (r Release) Has(b Behaviour) bool { return r.behaviours&(1<<b) != 0 }

// With returns the release as if it had the behaviours.
func (r Release) With(behaviours ...Behaviour) Release {
	for _, b := range behaviours {
		r.behaviours |= 1 << b
	}
	return r
}

// Without returns the release as if it lacked the behaviours.
func (r Release) Without(behaviours ...Behaviour) Release {
	for _, b := range behaviours {
		r.behaviours &^= 1 << b
	}
	return r
}

// Changes returns the behaviours in which the release differs from the one before it.
func (r Release) Changes() []Behaviour {
	at := slices.IndexFunc(table, func(row row) bool { return row.number == r.number })
	return slices.Concat(table[at].starts, table[at].ends)
}

// ReadingStoredFields returns the release for a cluster that runs it. With the default feature gates such a cluster
// stores none of the fields that these behaviours read. One that does has the gate on, and to ignore the field
// there would overfill its nodes.
func (r Release) ReadingStoredFields() Release {
	return r.With(InPlaceResize, PodLevelResources, PodLevelResize, MissingDriverRefuses)
}
