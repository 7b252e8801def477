package defaults

import (
	"reflect"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/randfill"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

func TestCopyServesAsWellAsADeepOne(t *testing.T) {
	for _, kind := range kinds.All {
		for seed := range int64(100) {
			obj := kind.New()
			randfill.NewWithSeed(seed).NilChance(0.3).NumElements(1, 2).Funcs(
				func(q *resource.Quantity, _ randfill.Continue) { *q = resource.MustParse("1500u") },
				func(n *intstr.IntOrString, _ randfill.Continue) { *n = intstr.IntOrString{} },
				func(n *int32, c randfill.Continue) { *n = c.Int31n(2) },
				func(s *string, c randfill.Continue) { *s = []string{"", "word"}[c.Intn(2)] },
				func(p *v1.Protocol, _ randfill.Continue) { *p = "" },
				func(*runtime.RawExtension, randfill.Continue) {},
				func(a *v1.ServiceAffinity, _ randfill.Continue) { *a = v1.ServiceAffinityClientIP },
				func(s *appsv1.DeploymentStrategyType, _ randfill.Continue) { *s = "" },
			).Fill(obj)
			original, deep, quick := obj.DeepCopyObject(), obj.DeepCopyObject(), Copy(obj)
			Set(deep)
			Set(quick)
			if !reflect.DeepEqual(quick, deep) {
				t.Fatalf("%s, seed %d: the copy got other defaults than a deep copy", kind, seed)
			}
			if !reflect.DeepEqual(obj, original) {
				t.Fatalf("%s, seed %d: setting the copy's defaults changed the original", kind, seed)
			}
		}
	}
}
