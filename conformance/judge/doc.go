// Package judge runs the real kube-scheduler, and the part of the real API server that completes a new object,
// and tells what they make of a cluster.
//
// It compiles against every release that berth matches, and imports nothing of berth, which needs the newest
// libraries. So it names no type that has moved between releases, and lets the compiler infer those.
// The tests link it for the newest release. For the others they build judge/serve, and talk to that in JSON.
package judge
