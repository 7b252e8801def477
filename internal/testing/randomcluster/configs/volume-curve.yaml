apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
  - pluginConfig:
      - name: VolumeBinding
        args:
          shape: [{utilization: 0, score: 0}, {utilization: 100, score: 10}]
