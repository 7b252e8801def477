// Package explain says why a pod is stuck and what would help, or why it is on its node.
//
// A diagnosis goes through the packages below this one:
//
//  1. problem picks what to explain, asks the engine for every blocker on every node, and puts the nearest misses first;
//  2. cause words the problem as a short clause and its details;
//  3. candidates proposes changes, each in strengths from mild to strong, in the terms of package fix;
//  4. search combines them, and plays each combination in a trial, and ranks those that work by what they give up.
//
// For the scheduler's own rules, both the clause and the candidates come from package rules.
// What is not stuck is explained in this package itself, and package reported answers where there can be no simulation.
// Every function leaves the cluster as it found it.
package explain
