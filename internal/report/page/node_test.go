package page

import (
	"testing"

	v1 "k8s.io/api/core/v1"
)

func TestAmountsTakeTheUnitOfWhatTheNodeHas(t *testing.T) {
	for _, test := range []struct {
		resource    v1.ResourceName
		amount, has float64
		want        string
	}{
		{v1.ResourceMemory, 8600273664, 16 << 30, "8.01Gi"},
		{v1.ResourceMemory, 512 << 20, 16 << 30, "0.5Gi"},
		{v1.ResourceMemory, 1 << 20, 16 << 30, "<0.01Gi"},
		{v1.ResourceMemory, 0, 16 << 30, "0"},
		{"hugepages-2Mi", 100e6, 512 << 20, "95.37Mi"},
		{v1.ResourceCPU, 0.1 + 0.2, 4, "0.3"},
		{"example.com/widget", 2048, 4096, "2048"},
	} {
		if got := unitFor(test.resource, test.has).format(test.amount); got != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}
