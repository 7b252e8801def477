// Package release has the releases of Kubernetes whose decisions berth makes, and all that differs between them.
// Other packages ask a [Release] for a [Behaviour] or a field, and never compare version numbers.
//
// It also names this build of berth.
package release

import (
	"cmp"
	"fmt"
	"slices"
)

// A Release is a minor release of Kubernetes, as its newest patch behaves with the default feature gates.
// The zero value stands for none.
type Release struct {
	number     Number
	behaviours uint64
	clusters   bool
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
var (
	Oldest = All[0]
	Newest = All[len(All)-1]
)

// Names returns the numbers of all, as text.
func Names() (names []string) {
	for _, r := range All {
		names = append(names, r.String())
	}
	return names
}

// Nearest returns the release that has the number, or else the end of the range that is nearest to it.
func Nearest(n Number) Release {
	at, _ := slices.BinarySearchFunc(All, n, func(r Release, n Number) int { return r.number.Compare(n) })
	return All[min(at, len(All)-1)]
}

// IsZero reports whether it stands for none.
func (r Release) IsZero() bool { return r == Release{} }

// IsClusters reports whether it stands for the release of the cluster at hand, and not for another that the user asked for.
func (r Release) IsClusters() bool { return r.clusters }

// OrNewest returns the release, or the newest for the zero value.
func (r Release) OrNewest() Release { return cmp.Or(r, Newest) }

// Number returns the release's number.
func (r Release) Number() Number { return r.number }

func (r Release) String() string { return r.number.String() }

// Has reports whether the release behaves in this way.
func (r Release) Has(b Behaviour) bool { return r.behaviours&(1<<b) != 0 }

// BehavesAs reports whether two releases have the same behaviours.
func (r Release) BehavesAs(other Release) bool { return r.behaviours == other.behaviours }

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

// Choose returns the release to decide as: the one that the user asked for, or else the cluster's, or else
// the newest. Either number may be zero. The warning is "" unless berth does not match that release.
func Choose(asked, cluster Number) (r Release, warning string) {
	wanted := cmp.Or(asked, cluster, Newest.number)
	if r = Nearest(wanted); r.number != wanted {
		warning = fmt.Sprintf("berth matches Kubernetes %s to %s, and not %s; it decides as %s does, so results may differ", Oldest, Newest, wanted, r)
	}
	if r.clusters = asked.IsZero() || asked == cluster; r.clusters {
		// With the default feature gates a cluster stores none of the fields that these read. One that
		// does has the gate on, and to ignore the field there would put pods where they do not fit.
		r = r.With(InPlaceResize, PodLevelResources, PodLevelResize, MissingDriverRefuses)
	}
	return r, warning
}
