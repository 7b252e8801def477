package sim

import (
	"encoding/binary"
	"hash/fnv"
	"math/rand/v2"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/types"
)

const notLoading = -1

// identities hands out uids, names and places in the order of creation.
type identities struct {
	// salt digests the uids of the input, so that a saved plan, read back, is not given its own again.
	salt   uint64
	serial uint64
	// While an input is loaded, position is its place among the inputs.
	position int
	inputs   int
}

func (ids *identities) avoid(uid types.UID) {
	h := fnv.New64a()
	h.Write([]byte(uid))
	ids.salt += h.Sum64()
}

func (ids *identities) next() uint64 {
	ids.serial++
	return ids.serial
}

// birth returns a number that orders objects: the inputs as they were given, then the rest as
// they were made.
func (ids *identities) birth() int {
	if ids.position != notLoading {
		return ids.position
	}
	return ids.inputs + int(ids.next())
}

func (ids *identities) uid() types.UID {
	const odd = 0x9e3779b97f4a7c15 // spreads consecutive serials over the generator's state
	var source rand.PCG
	serial := ids.next() * odd
	source.Seed(ids.salt+serial, serial)
	var id uuid.UUID
	binary.BigEndian.PutUint64(id[:8], source.Uint64())
	binary.BigEndian.PutUint64(id[8:], source.Uint64())
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80 // version 4
	return types.UID(id.String())
}

// name completes a generateName in the API server's format. The suffixes walk through all
// possible ones before any comes again.
func (ids *identities) name(prefix string) string {
	const (
		alphabet      = "bcdfghjklmnpqrstvwxz2456789"
		base          = uint64(len(alphabet))
		suffixes      = base * base * base * base * base
		stride        = 8868113 // shares no factor with base
		longestPrefix = 58
	)
	n := (ids.salt%suffixes + ids.next()%suffixes*stride) % suffixes
	var suffix [5]byte
	for i := range suffix {
		suffix[i] = alphabet[n%base]
		n /= base
	}
	return prefix[:min(len(prefix), longestPrefix)] + string(suffix[:])
}
