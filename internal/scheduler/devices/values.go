package devices

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
)

// A Property names an attribute or a capacity.
type Property struct {
	Domain, Name string
	IsCapacity   bool
}

// Values are those that some devices have for a property, in order. Missing counts the devices that have none.
type Values struct {
	Property
	Values  []ValueCount
	Missing int
}

// A ValueCount is how many devices have a value.
type ValueCount struct {
	Value    string
	IsString bool
	Devices  int
}

// readsAmong guesses, for a selector that may read anything, that it reads the properties whose names are in its text.
func (s *selector) readsAmong(devices []located) []property {
	if !s.readsAll {
		return s.reads
	}
	reads, d := slices.Clone(s.reads), devices[0]
	add := func(names []resourcev1.QualifiedName, isCapacity bool) {
		for _, name := range names {
			if p := propertyNamed(name, d.driver, isCapacity); strings.Contains(s.Expression, p.id) {
				reads = append(reads, p)
			}
		}
	}
	add(slices.Sorted(maps.Keys(d.Attributes)), false)
	add(slices.Sorted(maps.Keys(d.Capacity)), true)
	return reads
}

func propertyNamed(name resourcev1.QualifiedName, driver string, isCapacity bool) property {
	if domain, id, qualified := strings.Cut(string(name), "/"); qualified {
		return newProperty(domain, id, isCapacity)
	}
	return newProperty(driver, string(name), isCapacity)
}

// namesLike returns the names of a device's properties that are of the same sort and domain as another, in order.
func namesLike(d located, other Property) (names []string) {
	all := maps.Keys(d.Attributes)
	if other.IsCapacity {
		all = maps.Keys(d.Capacity)
	}
	for _, name := range slices.Sorted(all) {
		if p := propertyNamed(name, d.driver, other.IsCapacity); p.domain == other.Domain {
			names = append(names, p.id)
		}
	}
	return names
}

// requestedCapacities returns those that the choice names, or else all that a shared device has, since it then takes a part of each.
func requestedCapacities(c *choice, devices []located) (capacities []property) {
	var names []resourcev1.QualifiedName
	if c.Capacity != nil {
		names = slices.Sorted(maps.Keys(c.Capacity.Requests))
	} else if isShareable(devices[0].Device) {
		names = slices.Sorted(maps.Keys(devices[0].Capacity))
	}
	for _, name := range names {
		capacities = append(capacities, propertyNamed(name, devices[0].driver, true))
	}
	return capacities
}

// capacitiesLeft is valuesAmong for what the shares in use leave.
func capacitiesLeft(devices []located, capacities []property) []Values {
	reduced := slices.Clone(devices)
	for i, d := range devices {
		reduced[i].Device = d.DeepCopy()
		for name, amount := range d.consumed(d.Name) {
			left := reduced[i].Capacity[name]
			if left.Value.Sub(amount); reduced[i].Capacity != nil {
				reduced[i].Capacity[name] = left
			}
		}
	}
	return valuesAmong(reduced, capacities)
}

func valuesAmong(devices []located, properties []property) (all []Values) {
	for i, p := range properties {
		if slices.Contains(properties[:i], p) {
			continue
		}
		v := Values{Property: Property{p.domain, p.id, p.isCapacity}}
		for _, d := range devices {
			value, found := valueOf(d, p)
			if !found {
				v.Missing++
				continue
			}
			at, known := slices.BinarySearchFunc(v.Values, value, func(a, b ValueCount) int { return cmp.Compare(a.Value, b.Value) })
			if !known {
				v.Values = slices.Insert(v.Values, at, value)
			}
			v.Values[at].Devices++
		}
		all = append(all, v)
	}
	return all
}

func valueOf(d located, p property) (v ValueCount, found bool) {
	if p.isCapacity {
		capacity, found := lookUp(d.Capacity, d.driver, p)
		return ValueCount{Value: capacity.Value.String()}, found
	}
	switch a, _ := lookUp(d.Attributes, d.driver, p); {
	case a.StringValue != nil:
		return ValueCount{Value: *a.StringValue, IsString: true}, true
	case a.VersionValue != nil:
		return ValueCount{Value: *a.VersionValue}, true
	case a.IntValue != nil:
		return ValueCount{Value: strconv.FormatInt(*a.IntValue, 10)}, true
	case a.BoolValue != nil:
		return ValueCount{Value: strconv.FormatBool(*a.BoolValue)}, true
	}
	return v, false
}
