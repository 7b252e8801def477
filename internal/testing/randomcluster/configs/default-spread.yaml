apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
  - schedulerName: default-scheduler
    pluginConfig:
      - name: PodTopologySpread
        args:
          defaultingType: List
          defaultConstraints:
            - {topologyKey: topology.kubernetes.io/zone, maxSkew: 2, whenUnsatisfiable: DoNotSchedule, nodeTaintsPolicy: Honor}
            - {topologyKey: rack, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}
            - {topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}
  - schedulerName: no-defaults
    plugins:
      postFilter:
        enabled: [{name: DefaultPreemption}]
    pluginConfig:
      - name: PodTopologySpread
        args: {defaultingType: List}
