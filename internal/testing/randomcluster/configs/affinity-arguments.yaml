apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
  - schedulerName: default-scheduler
    pluginConfig:
      - name: InterPodAffinity
        args: {hardPodAffinityWeight: 40}
      - name: NodeAffinity
        args:
          addedAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
                - matchExpressions: [{key: generation, operator: NotIn, values: ["0", new]}]
            preferredDuringSchedulingIgnoredDuringExecution:
              - weight: 30
                preference:
                  matchExpressions: [{key: disk, operator: In, values: [ssd]}]
  - schedulerName: aloof
    pluginConfig:
      - name: InterPodAffinity
        args: {hardPodAffinityWeight: 0, ignorePreferredTermsOfExistingPods: true}
