// Package store holds a simulated cluster's objects, their indexes, the clock and the journal.
// It knows no actor.
//
// An actor subscribes when it is made, and then:
//
//  1. keeps its own indexes in the functions that it gave to [Index], [Store.IndexPods] and their like.
//     They are called for every change, and again when a rollback undoes it, so nothing may depend on
//     the order in which an index was filled;
//  2. notes in a [Queue] what it should look at, in the functions that it gave to [Watch] and
//     [Store.WatchPods]. A rollback does not call those, and empties the queues;
//  3. syncs when its turn comes, and changes the cluster through the store.
//
// What an actor remembers and cannot derive from the objects, it changes through [Assign], [AssignKey]
// and [DeleteKey], and it waits through [Timers], so that a rollback restores both.
//
// Stored objects are immutable: see [Copy]. The fields of a [Pod], a [Node] and an [Owner] are for
// actors to read, and for the store alone to write.
package store
