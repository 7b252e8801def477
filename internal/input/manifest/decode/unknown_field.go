package decode

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth-sched/berth/internal/text/suggest"
)

// adviceOnField guesses what was meant by the unknown field at the end of path: a field of another
// spelling, or this field at another indentation. previous is the known field before it.
func adviceOnField(path []pathEntry, previous string) string {
	here, above := path[len(path)-1], path[:len(path)-1]
	name, parent := string(here.name), here.parent
	if slices.ContainsFunc(parent.names, func(known string) bool { return strings.EqualFold(known, name) }) {
		return suggest.AfterSemicolon(name, parent.names)
	}

	// A line that is indented too little was most likely meant for the field just above it.
	places := parent.placesOf(name, 3)
	if i := slices.IndexFunc(places, func(place []string) bool { return place[0] == previous }); i >= 0 && len(places[i]) <= len(places[0])+1 {
		return belongsUnder(above, places[i])
	}
	for i := len(above) - 1; i >= 0; i-- {
		if ancestor := above[i].parent; ancestor != nil && ancestor.fields[name] != nil {
			if i == 0 {
				return "; it belongs at the top level, with no indentation"
			}
			return fmt.Sprintf("; it belongs under %s, so indent it less", formatPath(above[:i]))
		}
	}
	if hint := suggest.AfterSemicolon(name, parent.names); hint != "" || len(places) == 0 {
		return hint
	}
	return belongsUnder(above, places[0])
}

func belongsUnder(above []pathEntry, place []string) string {
	path := strings.TrimPrefix(formatPath(above)+"."+strings.Join(place, "."), ".")
	return fmt.Sprintf("; it belongs under %s, so indent it further", path)
}

// placesOf lists the paths below a struct that lead to a field of this name, shortest first.
func (l *layout) placesOf(name string, depth int) [][]string {
	var places [][]string
	for _, step := range l.names {
		inner := l.fields[step].innerStruct()
		switch {
		case inner == nil || step == "status":
		case inner.fields[name] != nil:
			places = append(places, []string{step})
		case depth > 1:
			for _, rest := range inner.placesOf(name, depth-1) {
				places = append(places, append([]string{step}, rest...))
			}
		}
	}
	slices.SortStableFunc(places, func(a, b []string) int { return len(a) - len(b) })
	return places
}
