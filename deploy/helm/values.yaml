# Required: Kafka's bootstrap servers, and the topics that hold visits.
brokers: []
topics: []
# Names the consumer group and the app's topics. By default, the release's name.
appId: ""

image:
  # Required: where you pushed the image that deploy/docker/Dockerfile builds.
  repository: ""
  # By default, the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Instances beyond the app's number of state partitions stand by.
replicas: 2

# The text of a configuration file: --set-file config=regulars.toml. It is stored in a ConfigMap,
# so keep secrets out of it.
config: ""
# A Secret whose keys become variables: REGULARS_API_TOKEN, REGULARS_KAFKA__SASL_PASSWORD.
envSecret: ""
# A Secret whose keys become files in /etc/regulars/secrets, such as certificates.
filesSecret: ""

# A pod that restarts within this timeout keeps its partitions without a rebalance. The partitions
# of a failed pod are unserved for the same time.
sessionTimeoutMs: 45000

storage:
  size: 10Gi
  # By default, the cluster's default storage class.
  className: ""

resources:
  requests: { cpu: 500m, memory: 1Gi }

monitoring:
  # Both need the Prometheus Operator.
  podMonitor: false
  # The text of the alert rules: --set-file monitoring.rules=deploy/prometheus/alerts.yaml
  rules: ""
  # The labels by which your Prometheus selects the PodMonitor and the PrometheusRule.
  labels: {}

podAnnotations: {}
serviceAccountName: ""
nodeSelector: {}
tolerations: []
affinity: {}
