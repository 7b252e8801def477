// Package kube holds the facts about Kubernetes' objects that several parts of berth need. It and
// the packages under it know nothing of a scheduler or a simulation.
package kube
