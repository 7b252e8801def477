package release

import "slices"

// A Field is named by the Go type that has it and by its JSON name, as in "PodSpec.resources".
type Field string

// A Treatment is what an API server does with a field that a client writes.
type Treatment int

const (
	// Kept means that it is stored.
	Kept Treatment = iota
	// Dropped means that its feature gate is off, so that the server leaves it out without a word.
	Dropped
	// Forbidden means that validation refuses it.
	Forbidden
	// Unknown means that the server lacks it, and refuses a manifest from kubectl that has it.
	Unknown
)

// Treats returns what the release's API server does with a field.
func (r Release) Treats(f Field) Treatment {
	treatment := Kept
	if slices.Contains(notYetKept, f) {
		treatment = Dropped
	}
	for _, row := range slices.Backward(table) {
		switch {
		case row.number == r.number:
			return treatment
		case slices.Contains(row.knows, f):
			return Unknown
		case slices.Contains(row.allows, f):
			return Forbidden
		case slices.Contains(row.keeps, f):
			treatment = Dropped
		}
	}
	return treatment
}

// FirstToKeep returns the oldest release that keeps a field, or the zero value if none does.
func FirstToKeep(f Field) Release {
	if at := slices.IndexFunc(All, func(r Release) bool { return r.Treats(f) == Kept }); at >= 0 {
		return All[at]
	}
	return Release{}
}

// FirstToServe returns the number of the oldest release that serves a kind, or zero if all do.
func FirstToServe(kind string) Number {
	if at := slices.IndexFunc(table, func(row row) bool { return slices.Contains(row.serves, kind) }); at >= 0 {
		return table[at].number
	}
	return Number{}
}

// Serves reports whether the release's API server has a kind by default, in the version that berth reads.
func (r Release) Serves(kind string) bool { return r.number.Compare(FirstToServe(kind)) >= 0 }
