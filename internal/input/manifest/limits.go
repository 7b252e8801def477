package manifest

import "fmt"

// Limits on the input, far above real use. docs/inputs.md lists them.
const (
	MaxNodes = 200_000

	maxFileSize = 32 << 30 // after gunzip
	// maxObjectSize bounds one document or list item. An API server stores at most 1.5 MiB.
	maxObjectSize = 16 << 20
	maxObjects    = 5_000_000
	// maxEntries bounds the entries in one object's lists and maps, since "{}," decodes to hundreds of bytes.
	maxEntries = 200_000
	// maxNesting is also where the YAML and JSON parsers stop.
	maxNesting     = 10_000
	maxListNesting = 10
	maxAliasGrowth = 8 << 20
	// maxExponent bounds 1e999, which takes time to parse in proportion to the exponent.
	maxExponent = 100
	maxErrors   = 200
	maxWarnings = 50
)

var (
	errFileSize    = fmt.Errorf("the file is larger than the limit of %d GiB", maxFileSize>>30)
	errObjectSize  = fmt.Errorf("this document or list item is larger than the size limit of %d MiB", maxObjectSize>>20)
	errObjects     = fmt.Errorf("the input has more than the limit of %d objects", maxObjects)
	errNodes       = fmt.Errorf("the input has more than the limit of %d nodes", MaxNodes)
	errEntries     = fmt.Errorf("the object has more than the limit of %d entries in its lists and maps", maxEntries)
	errNesting     = fmt.Errorf("the nesting is deeper than the limit of %d levels", maxNesting)
	errListNesting = fmt.Errorf("the nesting of Lists is deeper than the limit of %d", maxListNesting)
	errAliases     = fmt.Errorf("alias expansion adds more than the limit of %d MiB to this document", maxAliasGrowth>>20)
)
