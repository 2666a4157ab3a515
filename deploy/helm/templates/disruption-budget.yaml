apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "regulars.name" . }}
  labels: {{- include "regulars.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  # No pod is ready while Kafka is down, and that must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "regulars.selector" . | nindent 6 }}
