// Package conformance compares berth with the real kube-scheduler and API server of each release that it matches:
// decision by decision in its tests, and for speed in its benchmarks.
//
// It is a module of its own because k8s.io/kubernetes needs replace lines, which would break go install.
// It links the newest release. The others answer from testdata, or with -build from a program that is built for each.
package conformance
