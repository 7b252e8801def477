// Package sim is a Kubernetes cluster in memory: an object store, the controllers, the
// scheduler, the kubelets and a virtual clock.
//
// A caller makes a Cluster with New, calls Load once, and then Run or Do for each step. Each of
// them returns when nothing more would happen. Between two of them the caller may read the
// cluster, take a Checkpoint or go back to one.
//
// Stored objects are immutable. Every change passes through put, remove or changePod, which do
// three things: note how to undo it, bring the indexes up to date, and mark the actors that should
// look at it. A rollback repeats only the second, so nothing may depend on the order in which an
// index was filled, and state that no index can derive is changed through the journal.
//
// Within one instant of the clock the actors take turns, in the order of their speed in a real
// cluster: the controllers until they are quiet, then the scheduler, then the kubelets, which
// finish the pods that were deleted. So a replacement is placed while the pod that it replaces
// still holds its room, and is tried again once that is free.
package sim
