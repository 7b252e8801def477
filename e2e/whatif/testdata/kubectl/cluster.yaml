{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: Node, metadata: {name: a, labels: {pool: one}}, status: {capacity: {cpu: "8", memory: 16Gi, pods: "110"}}}
---
{apiVersion: v1, kind: Node, metadata: {name: b, labels: {pool: two}}, status: {capacity: {cpu: "8", memory: 16Gi, pods: "110"}}}
