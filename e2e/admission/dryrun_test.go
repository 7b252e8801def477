package admission_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first mutant")
	mutants   = flag.Uint64("mutants", 2000, "how many mutants each test tries")
)

// incidental are the fields that the server fills in for its own purposes, and one that is newer than it.
var incidental = cmp.Options{
	cmpopts.EquateEmpty(),
	cmpopts.IgnoreFields(metav1.ObjectMeta{}, "CreationTimestamp", "ResourceVersion", "ManagedFields", "Generation"),
	cmpopts.IgnoreFields(v1.NamespaceSpec{}, "Finalizers"),
	cmpopts.IgnoreFields(v1.PodCondition{}, "LastTransitionTime"),
	cmpopts.IgnoreFields(v1.PersistentVolumeStatus{}, "LastPhaseTransitionTime"),
	cmpopts.IgnoreFields(v1.ServiceSpec{}, "ClusterIP", "ClusterIPs", "IPFamilies", "IPFamilyPolicy"),
	cmpopts.IgnoreFields(v1.ServicePort{}, "NodePort"),
	cmpopts.IgnoreFields(v1.ResourceQuota{}, "Status"),
	cmpopts.IgnoreFields(storagev1.CSIDriverSpec{}, "PreventPodSchedulingIfMissing"),
}

// compare returns whether the server accepted, and an error if berth did otherwise.
func compare(want kinds.Object, theirs error, got kinds.Object, ours error) (accepted bool, _ error) {
	switch {
	case (theirs == nil) != (ours == nil):
		return theirs == nil, fmt.Errorf("the server says: %v\nberth says: %v", theirs, ours) //nolint:errorlint // either may be nil
	case apierrors.IsForbidden(theirs) && !apierrors.IsForbidden(ours) || apierrors.IsInvalid(theirs) && !apierrors.IsInvalid(ours):
		return false, fmt.Errorf("the server refuses with: %w\nberth with: %w", theirs, ours)
	case theirs != nil:
		return false, nil //nolint:nilerr // both refuse, so they agree
	}
	delete(want.GetAnnotations(), appsv1.DeprecatedTemplateGeneration)
	if diff := cmp.Diff(want, got, incidental); diff != "" {
		return true, fmt.Errorf("what is stored differs (-server +berth):\n%s", diff)
	}
	return true, nil
}

func (w *mirroredChain) compareCreate(t *testing.T, obj kinds.Object) (accepted bool, _ error) {
	t.Helper()
	want, theirs := send(t, "POST", obj, true)
	if apierrors.IsAlreadyExists(theirs) {
		return true, nil
	}
	obj.SetUID("1234")
	if theirs == nil {
		obj.SetUID(want.GetUID())
	}
	return compare(want, theirs, obj, w.Create(obj))
}

func TestDefaultsAreTheServers(t *testing.T) {
	w := newMirroredChain(t)
	for _, doc := range append(load(t, "defaults.yaml"), load(t, "valid.yaml")...) {
		obj := mustType(t, doc, "plain")
		if accepted, err := w.compareCreate(t, obj); err != nil || !accepted {
			t.Errorf("%s, accepted %t: %v", describe(obj), accepted, err)
		}
	}
}

// forMutants tries seeded mutants of the corpus, and fails unless many are accepted and many refused.
func forMutants(t *testing.T, corpus []document, try func(random *rand.Rand, original int, mutant document) (tried, accepted bool, err error)) {
	t.Helper()
	m := newMutator(corpus)
	// Each document is chosen as often as it is large.
	var deck []int
	for i, doc := range corpus {
		for range locationsOf("", "", doc, nil) {
			deck = append(deck, i)
		}
	}
	verdicts := map[bool]uint64{}
	for seed := *firstSeed; seed < *firstSeed+*mutants; seed++ {
		random := rand.New(rand.NewPCG(seed, 0))
		original := pick(random, deck)
		mutant := runtime.DeepCopyJSON(corpus[original])
		changes := m.mutate(random, mutant)
		if random.IntN(3) == 0 {
			changes += ", and " + m.mutate(random, mutant)
		}
		tried, accepted, err := try(random, original, mutant)
		if err != nil {
			t.Errorf("%s: %s\n%v\nreplay: go test ./e2e/admission -run %s -seed %d -mutants 1", mutant["kind"], changes, err, t.Name(), seed)
		}
		if tried {
			verdicts[accepted]++
		}
	}
	t.Logf("%d accepted, %d refused", verdicts[true], verdicts[false])
	if *mutants >= 100 && min(verdicts[true], verdicts[false]) < *mutants/6 {
		t.Error("the mutants do not try both sides")
	}
}

func TestNewMutantsGetTheServersVerdict(t *testing.T) {
	w := newMirroredChain(t)
	forMutants(t, load(t, "valid.yaml"), func(random *rand.Rand, _ int, mutant document) (tried, accepted bool, _ error) {
		obj, err := typed(mutant, pick(random, []string{"plain", "plain", "ranged"}))
		// The server makes up a name for a LimitRange, but kubectl would not send one that has none.
		if err != nil || obj.GetName() == "" {
			return false, false, nil //nolint:nilerr // such a mutant is not admission's to judge
		}
		accepted, err = w.compareCreate(t, obj)
		return true, accepted, err
	})
}

func TestChangedMutantsGetTheServersVerdict(t *testing.T) {
	w := newMirroredChain(t)
	corpus := load(t, "valid.yaml")
	var stored []kinds.Object
	for i, doc := range corpus {
		obj := mustType(t, doc, "default")
		obj.SetName(obj.GetName() + "-stored")
		obj = w.store(t, obj)
		stored = append(stored, obj)
		// What admission added must be in the mutant too, or every pod would be refused for lacking it.
		whole, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
		if err != nil {
			t.Fatal(err)
		}
		corpus[i] = restrictTo(whole, doc).(document)
	}
	forMutants(t, corpus, func(_ *rand.Rand, original int, mutant document) (tried, accepted bool, _ error) {
		old := stored[original]
		obj, err := typed(mutant, "default")
		if err != nil || obj.GetName() != old.GetName() {
			return false, false, nil //nolint:nilerr // such a mutant is not admission's to judge
		}
		current, err := send(t, "GET", old, false)
		if err != nil {
			t.Fatal(err)
		}
		obj.SetResourceVersion(current.GetResourceVersion())
		want, theirs := send(t, "PUT", obj, true)
		accepted, err = compare(want, theirs, obj, w.Update(old, obj))
		return true, accepted, err
	})
}

// admitted are the fields that admission adds to.
var admitted = []string{"labels", "selector", "affinity", "topologySpreadConstraints", "tolerations", "nodeSelector", "priorityClassName"}

// restrictTo drops the fields of a stored object that are defaults only, and so no concern of placement's.
func restrictTo(stored, written any) any {
	switch s := stored.(type) {
	case document:
		w, _ := written.(document)
		for key, value := range s {
			switch _, present := w[key]; {
			case slices.Contains(admitted, key):
			case present:
				s[key] = restrictTo(value, w[key])
			default:
				delete(s, key)
			}
		}
	case []any:
		for i, item := range written.([]any) {
			s[i] = restrictTo(s[i], item)
		}
	}
	return stored
}
