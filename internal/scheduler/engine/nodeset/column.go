package nodeset

import (
	"encoding/binary"
	"math/bits"
)

// A Column holds one non-negative number for each node, sliced into planes: plane p
// is the set of nodes whose number has bit p set. Changing one number touches one word
// a plane, and the highest number in any set of nodes takes one pass a plane.
type Column struct {
	planes []Set
	nodes  int
}

// NewColumn returns a column of zeros. It takes no memory until a number is set.
func NewColumn(nodes int) Column { return Column{nodes: nodes} }

// Planes returns the column's own sets. Two nodes that no plane tells apart hold the same number.
func (c *Column) Planes() []Set { return c.planes }

// Get returns the node's number.
func (c *Column) Get(node int) int64 {
	w, bit := uint(node)/WordSize, uint(node)%WordSize
	var value uint64
	for p, plane := range c.planes {
		value |= (plane[w] >> bit & 1) << (uint(p) % 64)
	}
	return int64(value)
}

// Put sets the node's number.
func (c *Column) Put(node int, value int64) {
	c.widen(uint64(value))
	w, bit := uint(node)/WordSize, uint(node)%WordSize
	rest := uint64(value)
	for _, plane := range c.planes {
		plane[w] = plane[w]&^(1<<bit) | (rest&1)<<bit
		rest >>= 1
	}
}

// PutWord sets the numbers of the nodes in one word; those past the values become zero.
func (c *Column) PutWord(word int, values []int64) {
	for low, more := 0, true; more; low += 8 {
		// Byte k of row j is for node 8k+j, so that transposing the rows yields the planes.
		var bytes [WordSize]byte
		var union uint64
		for i, value := range values {
			union |= uint64(value)
			bytes[(uint(i)%8*8+uint(i)/8)%WordSize] = byte(uint64(value) >> (uint(low) % 64))
		}
		c.widen(union)
		var rows [8]uint64
		for j := range rows {
			rows[j] = binary.LittleEndian.Uint64(bytes[8*j:])
		}
		transpose(&rows)
		for bit, plane := range c.planes[low:min(low+8, len(c.planes))] {
			plane[word] = rows[bit]
		}
		more = low+8 < len(c.planes)
	}
}

// transpose swaps bit i of row j with bit j of row i, in each of the rows' eight bytes at once.
func transpose(r *[8]uint64) {
	swap := func(a, b *uint64, by uint, mask uint64) {
		differ := (*a>>by ^ *b) & mask
		*a, *b = *a^differ<<by, *b^differ
	}
	for j := range 4 {
		swap(&r[j], &r[j+4], 4, 0x0f0f0f0f0f0f0f0f)
	}
	for _, j := range [...]uint{0, 1, 4, 5} {
		swap(&r[j%8], &r[(j+2)%8], 2, 0x3333333333333333)
	}
	for j := 0; j < 7; j += 2 {
		swap(&r[j], &r[j+1], 1, 0x5555555555555555)
	}
}

func (c *Column) widen(value uint64) {
	for len(c.planes) < bits.Len64(value) {
		c.planes = append(c.planes, New(c.nodes))
	}
}

// KeepHighest narrows a non-empty s to its nodes with the highest number, and returns
// that number. It gives up, leaving s in no useful state, once the number cannot reach floor.
func (c *Column) KeepHighest(s Set, floor int64) (highest int64, reached bool) {
	highest = 1<<len(c.planes) - 1
	for p := len(c.planes) - 1; p >= 0 && highest >= floor; p-- {
		if s.Intersects(c.planes[p]) {
			s.And(c.planes[p])
		} else {
			highest &^= 1 << p
		}
	}
	return highest, highest >= floor
}

// KeepLowest narrows a non-empty s to its nodes with the lowest number, and returns that number.
func (c *Column) KeepLowest(s Set) int64 {
	var lowest int64
	for p := len(c.planes) - 1; p >= 0; p-- {
		if s.Within(c.planes[p]) {
			lowest |= 1 << p
		} else {
			s.AndNot(c.planes[p])
		}
	}
	return lowest
}

// KeepAtMost narrows s to the nodes whose number is no more than limit.
func (c *Column) KeepAtMost(s Set, limit int64) {
	switch {
	case limit < 0:
		clear(s)
	case limit == 0:
		for _, plane := range c.planes {
			s.AndNot(plane)
		}
	case limit < 1<<len(c.planes)-1:
		for w := range s {
			// From the lowest bit up, so that the highest bit that differs decides.
			var above uint64
			for p, plane := range c.planes {
				if limit>>p&1 == 0 {
					above |= plane[w]
				} else {
					above &= plane[w]
				}
			}
			s[w] &^= above
		}
	}
}
