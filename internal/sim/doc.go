// Package sim is a Kubernetes cluster in memory: a store of objects with a virtual clock, and the
// actors that play the controllers, the scheduler and the kubelets. Each actor is a package under
// this one, and actors.go lists them.
//
// A caller makes a Cluster with New, calls Load once, and then Run or Do for each step. Each of
// them returns when nothing more would happen. Between two of them the caller may read the
// cluster, take a Checkpoint or go back to one.
package sim
