// Package watch serves the live page of a cluster that it only reads.
//
// The picture is the cluster as it is. Watches feed a mirror, at a cost that follows what changes. What berth makes of
// the cluster takes a simulation of all of it, and so is worked out beside the picture: the problems now and then
// while a page is open, and a pod's diagnosis when it is asked for.
package watch
