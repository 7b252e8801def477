package devices

import (
	"context"
	"strings"
	"sync"

	celast "github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	resourcev1 "k8s.io/api/resource/v1"
	dracel "k8s.io/dynamic-resource-allocation/cel"
)

// compiled takes milliseconds to make, which a cluster without selectors never pays.
var compiled = sync.OnceValue(func() *dracel.Cache {
	return dracel.NewCache(1024, dracel.Features{EnableConsumableCapacity: true})
})

// A selector is a CEL expression, with its answers. Each device has a serial number of its own,
// so an answer is remembered by only those values that the expression reads.
type selector struct {
	inventory *Inventory
	dracel.CompilationResult
	// reads has the attributes and capacities that it names. With readsAll it may read any other too.
	reads    []property
	readsAll bool
	answers  map[string]answer
	scratch  fingerprint
}

// A property is an attribute or a capacity.
type property struct {
	domain, id string
	full       resourcev1.QualifiedName
	isCapacity bool
}

func newProperty(domain, id string, isCapacity bool) property {
	return property{domain, id, resourcev1.QualifiedName(domain + "/" + id), isCapacity}
}

// lookUp finds a property, whose domain a driver may leave out if it is the driver's own.
func lookUp[V resourcev1.DeviceAttribute | resourcev1.DeviceCapacity](values map[resourcev1.QualifiedName]V, driver string, p property) (V, bool) {
	value, found := values[p.full]
	if !found && p.domain == driver {
		value, found = values[resourcev1.QualifiedName(p.id)]
	}
	return value, found
}

type answer struct {
	matches bool
	err     error
}

func (inv *Inventory) selector(expression string) *selector {
	s := inv.selectors[expression]
	if s == nil {
		s = &selector{inventory: inv, CompilationResult: compiled().GetOrCompile(expression)}
		s.findReads()
		inv.selectors[expression] = s
	}
	return s
}

func (s *selector) on(driver string, d *resourcev1.Device) answer {
	if s.Error != nil {
		return answer{err: s.Error}
	}
	key := s.keyOf(driver, d)
	a, known := s.answers[string(key)]
	if known && !s.inventory.NoCaches {
		return a
	}
	a.matches, _, a.err = s.DeviceMatches(context.Background(),
		dracel.Device{Driver: driver, AllowMultipleAllocations: d.AllowMultipleAllocations, Attributes: d.Attributes, Capacity: d.Capacity})
	if s.inventory.remember(); s.answers == nil || len(s.answers) > rememberedLimit {
		s.answers = map[string]answer{}
	}
	s.answers[string(key)] = a
	return a
}

func (s *selector) keyOf(driver string, d *resourcev1.Device) fingerprint {
	key := &s.scratch
	*key = (*key)[:0]
	key.text(driver)
	key.flag(isShareable(d))
	if s.readsAll {
		key.message(&resourcev1.Device{Attributes: d.Attributes, Capacity: d.Capacity})
		return *key
	}
	for _, p := range s.reads {
		if p.isCapacity {
			if capacity, found := lookUp(d.Capacity, driver, p); key.flag(found) {
				key.text(capacity.Value.String())
			}
		} else if attribute, found := lookUp(d.Attributes, driver, p); key.flag(found) {
			key.message(&attribute)
		}
	}
	return *key
}

func isShareable(d *resourcev1.Device) bool {
	return d.AllowMultipleAllocations != nil && *d.AllowMultipleAllocations
}

// findReads follows each mention of the device to the value that it is for, as in device.attributes["example.com"].model.
func (s *selector) findReads() {
	if s.Error != nil {
		return
	}
	parsed, _ := s.Environment.Parse(s.Expression) // It has compiled.
	for _, mention := range celast.MatchDescendants(celast.NavigateAST(parsed.NativeRep()), celast.KindMatcher(celast.IdentKind)) {
		if strings.TrimPrefix(mention.AsIdent(), ".") != "device" {
			continue
		}
		switch path := keysAfter(mention); {
		case len(path) > 0 && path[0] != "attributes" && path[0] != "capacity":
		case len(path) < 3:
			s.readsAll = true
		default:
			s.reads = append(s.reads, newProperty(path[1], path[2], path[0] == "capacity"))
		}
	}
}

// keysAfter returns the fields and the literal keys that are looked up in a value, one within the other.
func keysAfter(value celast.NavigableExpr) (keys []string) {
	for outer, ok := value.Parent(); ok; outer, ok = value.Parent() {
		key, isLookup := keyIn(outer, value.ID())
		if !isLookup {
			break
		}
		keys, value = append(keys, key), outer
	}
	return keys
}

func keyIn(e celast.Expr, operand int64) (key string, isLookup bool) {
	if e.Kind() == celast.SelectKind {
		return e.AsSelect().FieldName(), true
	}
	if e.Kind() != celast.CallKind || len(e.AsCall().Args()) != 2 {
		return "", false
	}
	container, literal := e.AsCall().Args()[0], e.AsCall().Args()[1]
	switch e.AsCall().FunctionName() {
	case operators.In:
		container, literal = literal, container
	case operators.Index, operators.OptIndex, operators.OptSelect:
	default:
		return "", false
	}
	if container.ID() != operand || literal.Kind() != celast.LiteralKind {
		return "", false
	}
	key, isLookup = literal.AsLiteral().Value().(string)
	return key, isLookup
}
