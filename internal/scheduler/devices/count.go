package devices

import (
	"math"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
)

// surelyTooFew reports whether the requests need more devices than are free for them, whatever their constraints. The allocator
// would try every combination to find that out. It is false if the allocator could meet an error first.
func (s *claimSet) surelyTooFew(node nodeAt, ifUnused bool) bool {
	if len(s.constrained) > 0 && s.anyChoice((*choice).wantsAll) {
		return false // A device that breaks the constraint is then an error.
	}
	var seats [][]*resourcev1.Device // one for each device that is needed, with those that would do
	tooFew := false
	for _, r := range s.requests {
		candidates, needed, fails := r.candidates(node, ifUnused)
		if fails {
			return false
		}
		tooFew = tooFew || len(candidates) < needed
		// Devices that several requests can have at once are not competed for.
		if !tooFew && !slices.ContainsFunc(candidates, isShareable) && !r.choices[0].isAdmin() {
			seats = append(seats, slices.Repeat([][]*resourcev1.Device{candidates}, needed)...)
		}
	}
	return tooFew || !canFill(seats)
}

// candidates returns the devices that any of the choices could have, and how many the most modest needs.
func (r *request) candidates(node nodeAt, ifUnused bool) (devices []*resourcev1.Device, needed int, selectorFails bool) {
	needed = math.MaxInt
	for _, c := range r.choices {
		needed = min(needed, max(int(c.Count), 1))
	}
	for _, reach := range node.reach {
		for _, d := range reach.offered {
			usable := false
			for i := range r.choices {
				c := &r.choices[i]
				if !ifUnused && !c.isAdmin() && reach.isTaken(d.Name) {
					continue
				}
				_, a := c.firstAgainst(reach.driver, d)
				if a.err != nil {
					return nil, 0, true
				}
				usable = usable || a.matches && c.untolerated(d) == nil
			}
			if usable {
				devices = append(devices, d.Device)
			}
		}
	}
	return devices, needed, false
}

// canFill reports whether each seat can have a device of its own. A seat that finds all of its devices
// taken has one of their seats move on to another.
func canFill(seats [][]*resourcev1.Device) bool {
	seatOf, tried := map[*resourcev1.Device]int{}, map[*resourcev1.Device]bool{}
	var fill func(seat int) bool
	fill = func(seat int) bool {
		for _, d := range seats[seat] {
			if tried[d] {
				continue
			}
			tried[d] = true
			if other, taken := seatOf[d]; !taken || fill(other) {
				seatOf[d] = seat
				return true
			}
		}
		return false
	}
	for seat := range seats {
		if clear(tried); !fill(seat) {
			return false
		}
	}
	return true
}
