package mirror

import (
	"crypto/sha256"
	"slices"
)

// poolSize is how many distinct values a pool remembers before it forgets the older half.
const poolSize = 1024

type digest [sha256.Size]byte

// pool remembers values by the digest of their protobuf encoding, which is the same exactly when they are.
// A value has no encoding of its own, so it is put in a message of type M.
type pool[T, M any, P encodable[M]] struct {
	recent, older map[digest]T
	// message and encoding are reused. Made anew for each value, they would be as much garbage as decoding the pod leaves.
	message  M
	encoding []byte
}

type encodable[M any] interface {
	*M
	Size() int
	MarshalToSizedBuffer([]byte) (int, error)
}

// share replaces *value with an equal one that was seen lately. The message must hold the value and nothing else.
func (p *pool[T, M, P]) share(value *T, message M) {
	p.message = message
	size := P(&p.message).Size()
	p.encoding = slices.Grow(p.encoding[:0], size)[:size]
	if _, err := P(&p.message).MarshalToSizedBuffer(p.encoding); err != nil {
		return
	}
	key := digest(sha256.Sum256(p.encoding))
	if known, ok := p.recent[key]; ok {
		*value = known
		return
	}
	if known, ok := p.older[key]; ok {
		*value = known
	}
	if p.recent == nil || len(p.recent) == poolSize/2 {
		p.recent, p.older = map[digest]T{}, p.recent
	}
	p.recent[key] = *value
}
