// Package admission does to an object what an API server does before it stores it.
//
// Defaults and validation need only the object, and are in kube/defaults and kube/validation. A [Chain] runs
// them in the server's order, around the admission plugins, and holds what those read: priority, runtime and
// storage classes, limit ranges, quotas, service accounts and namespaces. Its caller has three duties:
//
//  1. Pass each new object through [Chain.Create] and each changed one through [Chain.Update],
//     and first through [Chain.Receive] if a client wrote it.
//     The pods of a controller take the cheaper way, through a [Template].
//  2. Store the object, or drop it if it was refused.
//  3. Report each stored change with [Chain.Set] or [Chain.Remove].
//
// Refusals are status errors in the server's words. Webhooks and admission policies are not simulated.
// [Chain.Infer] learns from a cluster's pods how its server departs from the defaults.
package admission
