package devices

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
)

// A fingerprint is values written out without loss, as the key of a cache.
type fingerprint []byte

// A digest stands for a long fingerprint.
type digest [sha256.Size]byte

func (f fingerprint) digest() digest { return sha256.Sum256(f) }

func (f *fingerprint) length(n int) { *f = binary.AppendUvarint(*f, uint64(n)) }

func (f *fingerprint) number(n int64) { *f = binary.AppendVarint(*f, n) }

func (f *fingerprint) text(s string) {
	f.length(len(s))
	*f = append(*f, s...)
}

// flag writes and returns b.
func (f *fingerprint) flag(b bool) bool {
	*f = append(*f, bit(b))
	return b
}

// A message is a part of an API object. Its protobuf form has every field, those of later releases too, in a fixed order.
type message interface {
	Size() int
	MarshalToSizedBuffer([]byte) (int, error)
}

func (f *fingerprint) message(m message) {
	size := m.Size()
	f.length(size)
	start := len(*f)
	*f = slices.Grow(*f, size)[:start+size]
	_, _ = m.MarshalToSizedBuffer((*f)[start:]) // These types have nothing that can fail.
}

func bit(b bool) byte {
	if b {
		return 1
	}
	return 0
}
