package templatehash

import (
	"encoding/binary"
	"hash/fnv"
	"reflect"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/dump"
	"sigs.k8s.io/randfill"
)

// controllersHash is the ComputeHash of Kubernetes' controllers, on a template that has come from an API server.
func controllersHash(t *testing.T, template *v1.PodTemplateSpec, collisions *int32) string {
	var received v1.PodTemplateSpec
	wire, err := template.DeepCopy().Marshal()
	if err == nil {
		err = received.Unmarshal(wire)
	}
	if err != nil {
		t.Fatal(err)
	}
	h := fnv.New32a()
	h.Write([]byte(dump.ForHash(received)))
	if collisions != nil {
		count := make([]byte, 8)
		binary.LittleEndian.PutUint32(count, uint32(*collisions))
		h.Write(count)
	}
	return Encode(h.Sum32())
}

func TestHashIsTheControllers(t *testing.T) {
	quantities := []string{"0", "0.5", "1000m", "1.5Gi", "1024Mi", "1e3", "-1", "0.0000000000", "1n", "123456789012345678901234567890"}
	for seed := range int64(600) {
		filler := randfill.NewWithSeed(seed).NilChance(float64(seed%4)/4).NumElements(0, 2).Funcs(
			func(q *resource.Quantity, c randfill.Continue) {
				*q = resource.MustParse(quantities[c.Intn(len(quantities))])
			},
			func(n *intstr.IntOrString, c randfill.Continue) { *n = intstr.Parse([]string{"80", "http"}[c.Intn(2)]) },
			func(at *metav1.Time, c randfill.Continue) {
				if *at = (metav1.Time{}); c.Bool() {
					*at = metav1.Unix(c.Int63n(1<<32), c.Int63n(1e9))
				}
			},
		)
		var template v1.PodTemplateSpec
		var collisions *int32
		filler.Fill(&template)
		filler.Fill(&collisions)
		before := template.DeepCopy()
		if got, want := Of(&template, collisions), controllersHash(t, &template, collisions); got != want {
			t.Fatalf("seed %d: the hash is %s, and the controller's is %s", seed, got, want)
		}
		if !reflect.DeepEqual(before, &template) {
			t.Fatalf("seed %d: hashing changed the template", seed)
		}
	}
}
