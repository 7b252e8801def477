// Package limits bounds the input, so that no file can exhaust time or memory.
package limits

import "fmt"

// The limits are far above real use. docs/inputs.md lists them.
const (
	Nodes = 200_000

	FileSize = 32 << 30 // after gunzip
	// ObjectSize bounds one document or list item. An API server stores at most 1.5 MiB.
	ObjectSize = 16 << 20
	Objects    = 5_000_000
	// Entries bounds the entries in one object's lists and maps, since "{}," decodes to hundreds of bytes.
	Entries = 200_000
	// Nesting is also where the YAML and JSON parsers stop.
	Nesting     = 10_000
	ListNesting = 10
	AliasGrowth = 8 << 20
	// Exponent bounds 1e999, which takes time to parse in proportion to the exponent.
	Exponent = 100
	Errors   = 200
	Warnings = 50
)

// The errors for input that is past a limit.
var (
	ErrFileSize    = fmt.Errorf("the file is larger than the limit of %d GiB", FileSize>>30)
	ErrObjectSize  = fmt.Errorf("this document or list item is larger than the size limit of %d MiB", ObjectSize>>20)
	ErrObjects     = fmt.Errorf("the input has more than the limit of %d objects", Objects)
	ErrNodes       = fmt.Errorf("the input has more than the limit of %d nodes", Nodes)
	ErrEntries     = fmt.Errorf("the object has more than the limit of %d entries in its lists and maps", Entries)
	ErrNesting     = fmt.Errorf("the nesting is deeper than the limit of %d levels", Nesting)
	ErrListNesting = fmt.Errorf("the nesting of Lists is deeper than the limit of %d", ListNesting)
	ErrQuantity    = fmt.Errorf("the limit on quantities: %d digits, and an exponent of %[1]d", Exponent)
	ErrAliases     = fmt.Errorf("alias expansion adds more than the limit of %d MiB to this document", AliasGrowth>>20)
)
