// Package diagnose answers questions about a simulated cluster that has settled: why a pod is
// stuck and what would help, why it went where it did, how many more would fit, and what the loss
// of some nodes would do.
//
// A diagnosis goes through four stages:
//
//  1. trouble.go picks what to explain about a workload, and survey.go asks the engine for every
//     blocker on every node and puts the nearest misses first;
//  2. remedy_*.go propose changes for those blockers, each in doses from mild to strong;
//  3. search.go combines them, and trial.go plays each combination as the very commands that
//     would be printed, and rolls it back. Nothing is offered that has not been seen to work;
//  4. cause*.go word the obstacles and the best fixes as one sentence.
//
// Every function leaves the cluster as it found it.
package diagnose
