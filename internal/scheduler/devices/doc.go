// Package devices answers what a pod's ResourceClaims can get on a node, and why not more. It does no I/O and reads no clock.
//
// Kubernetes' own allocator and CEL give every answer. They take tens of microseconds for a node, and can take minutes, so
// this package spares them the work. It shows the allocator only the pools that one node reaches, asks once for all nodes
// that a request cannot tell apart, counts before a long search, and ends a search after a fixed amount of work.
//
// A caller keeps an Inventory up to date, makes a Demand for a pod, and asks that about nodes.
// Objects are never copied, so they must not change once the inventory has them.
package devices
