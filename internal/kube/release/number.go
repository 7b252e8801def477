package release

import (
	"cmp"
	"fmt"

	utilversion "k8s.io/apimachinery/pkg/util/version"
)

// A Number is that of any minor release, such as 1.34, whether or not berth matches it. The zero value stands for none.
type Number struct{ Major, Minor uint }

// ParseNumber reads 1.34, or a whole version such as v1.34.3-eks-1a2b3c.
func ParseNumber(text string) (Number, error) {
	v, err := utilversion.ParseGeneric(text)
	if err != nil || v.Major() == 0 {
		return Number{}, fmt.Errorf("%q is not a release of Kubernetes, such as %s", text, Newest)
	}
	return Number{v.Major(), v.Minor()}, nil
}

func (n Number) String() string { return fmt.Sprintf("%d.%d", n.Major, n.Minor) }

// IsZero reports whether it stands for none.
func (n Number) IsZero() bool { return n == Number{} }

// Compare orders numbers from old to new.
func (n Number) Compare(other Number) int {
	return cmp.Or(cmp.Compare(n.Major, other.Major), cmp.Compare(n.Minor, other.Minor))
}
