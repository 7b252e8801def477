apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
  - schedulerName: default-scheduler
    plugins:
      multiPoint:
        enabled: [{name: ImageLocality, weight: 900}, {name: TaintToleration}]
        disabled: [{name: DynamicResources}, {name: NodeUnschedulable}, {name: VolumeZone}]
      filter:
        enabled: [{name: InterPodAffinity}, {name: NodeResourcesFit}]
      score:
        enabled: [{name: NodeResourcesBalancedAllocation, weight: 70}]
  - schedulerName: lax
    plugins:
      preFilter:
        disabled: [{name: NodeAffinity}, {name: NodeName}]
      filter:
        disabled: [{name: TaintToleration}]
      preScore:
        disabled: [{name: NodeAffinity}]
      postFilter:
        disabled: [{name: "*"}]
  - schedulerName: unscored
    plugins:
      preFilter:
        enabled: [{name: VolumeZone}]
      filter:
        disabled: [{name: NodeAffinity}, {name: NodeResourcesFit}]
      score:
        enabled: [{name: PodTopologySpread}]
        disabled: [{name: "*"}]
