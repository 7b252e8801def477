// Package conformance compares berth's engine with kube-scheduler, which it links as a library:
// decision by decision in its tests, and for speed in its benchmarks.
//
// It is a module of its own because k8s.io/kubernetes needs replace lines, which would break go install.
package conformance
