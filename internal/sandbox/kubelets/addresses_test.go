package kubelets

import (
	"slices"
	"testing"

	"k8s.io/client-go/tools/cache"
)

func TestAddressPoolSkipsWhatIsHeldAndGoesRound(t *testing.T) {
	holders := cache.NewIndexer(
		func(obj any) (string, error) { return obj.(string), nil },
		cache.Indexers{byAddress: func(obj any) ([]string, error) { return []string{obj.(string)}, nil }},
	)
	if err := holders.Add("10.0.1.1"); err != nil {
		t.Fatal(err)
	}
	pool := newAddressPool("10.0.0.254", "10.0.1.2", holders)
	if got, want := []string{pool.take(), pool.take(), pool.take()}, []string{"10.0.0.254", "10.0.1.2", "10.0.0.254"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := newAddressPool("10.0.1.1", "10.0.1.1", holders).take(); got != "10.0.1.1" {
		t.Errorf("a full pool gave %s", got)
	}
}
