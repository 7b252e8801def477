apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
  - pluginConfig:
      - name: NodeResourcesFit
        args:
          ignoredResources: [example.com/gpu]
          scoringStrategy:
            type: RequestedToCapacityRatio
            resources: [{name: cpu, weight: 2}, {name: memory}, {name: ephemeral-storage}, {name: hugepages-2Mi, weight: 4}]
            requestedToCapacityRatio:
              shape: [{utilization: 10, score: 0}, {utilization: 65, score: 10}, {utilization: 90, score: 3}]
      - name: NodeResourcesBalancedAllocation
        args:
          resources: [{name: cpu}, {name: memory}, {name: example.com/gpu}, {name: ephemeral-storage}]
