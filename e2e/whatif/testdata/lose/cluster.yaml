{apiVersion: v1, kind: Node, metadata: {name: lost}, status: {capacity: {cpu: "8", memory: 16Gi, pods: "110"}}}
---
{apiVersion: v1, kind: Node, metadata: {name: spare}, status: {capacity: {cpu: "8", memory: 16Gi, pods: "110"}}}
