package devices

import (
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
)

// A Cause is why a node does not have the devices for a request.
type Cause int

// The causes. Each comment names the fields of a Shortfall that it sets, beside those of the request.
const (
	NoDriver         Cause = iota // the node has no device of the class; Drivers
	PoolUnusable                  // Pool, which is incomplete or invalid
	NoMatch                       // Selector, Values
	TooFew                        // Matching, Free
	Tainted                       // Matching, Free, Taint, TaintRule
	Held                          // Matching, Free, Taken, Holders
	PartsInUse                    // enough match and are free, but they overlap partitions in use; Matching, Holders
	CapacityInUse                 // too little is left of shared devices; Matching, Values, Holders
	TooSmall                      // the devices would not do even if none were in use; Matching, Values
	ConstraintUnmet               // Constraint, Distinct, Values, Holders
	RequestsCompete               // each could be met alone; Holders
	SelectorFails                 // Selector, Device, Lacks, Instead, Err
	AllocatorFails                // Err
	SearchTooLong                 // nothing
	ResourceNotKnown              // Resource
)

// A Shortfall is one reason why a node does not have the devices for a pod.
type Shortfall struct {
	Cause Cause
	// Claim is the index among the demand's claims, or -1 if that for extended resources is meant, or all together.
	Claim int
	// Request is "name" or "name/alternative", and is empty if the fault is with several together.
	Request, Class string
	// Resource is the extended resource that the request stands for, if any.
	Resource corev1.ResourceName
	// Wanted is how many devices it needs here. With All those are all that match.
	Wanted int
	All    bool

	Matching, Free, Taken int
	Drivers               []string // that the node has
	Pool                  string
	Incomplete            bool
	Selector              Selector
	Values                []Values
	Taint                 *resourcev1.DeviceTaint
	TaintRule             string                 // that gives the taint, or "" if the driver does
	Holders               []types.NamespacedName // the claims that hold the devices, in order
	Constraint            int
	Distinct              bool
	Device                string
	Lacks                 *Property // which the selector reads, if that is why it fails
	Instead               []string  // the names that the device has of that sort and domain
	Err                   error
}

// A Selector is one of a request's, or of its class's.
type Selector struct {
	Index      int
	InClass    bool
	Expression string
}
