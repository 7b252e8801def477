apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
  - schedulerName: default-scheduler
  - schedulerName: packer
    plugins:
      score:
        enabled: [{name: NodeResourcesFit, weight: 5}]
        disabled: [{name: PodTopologySpread}]
    pluginConfig:
      - name: NodeResourcesFit
        args:
          ignoredResourceGroups: [vendor.example]
          scoringStrategy:
            type: MostAllocated
            resources: [{name: cpu, weight: 3}, {name: memory}, {name: example.com/gpu, weight: 7}, {name: pods}]
