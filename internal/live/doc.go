// Package live schedules a real cluster.
//
// One goroutine, the scheduler's loop, owns the engine and the queue. A pod goes through it like this:
//
//  1. Package mirror reports the pod, and the loop adds it to the engine and the queue (pods.go).
//  2. The loop has package cycle decide on the next pod (decide.go), but only while the window of writes has
//     room (tasks.go), so a decision is fresh when it is sent and an important pod never queues behind a backlog.
//     A pod that extenders manage is decided on once they have answered, and the loop goes on meanwhile (extenders.go).
//  3. If the pod fits, the loop reserves the node, waits for any volumes (volumes.go) and starts a task that
//     binds it (binding.go). Otherwise it may evict victims (preemption.go), and says why the pod waits (report.go).
//  4. The reservation ends when the mirror shows the pod bound or gone, or when package writer has made certain
//     that the binding failed. It never ends on a guess.
//
// Tasks talk to the API server and touch nothing of the loop's: each returns a function that the loop runs.
//
// All durable state is in the cluster. Each term of leadership starts with a new scheduler (run.go).
package live
