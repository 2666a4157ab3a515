{{- if .Values.monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "regulars.name" . }}
  labels: {{- include "regulars.monitoringLabels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "regulars.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      # A pod's address changes at each restart, and its name does not.
      relabelings:
        - { action: replace, sourceLabels: [__meta_kubernetes_pod_name], targetLabel: instance }
{{- end }}
{{- with .Values.monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "regulars.name" $ }}
  labels: {{- include "regulars.monitoringLabels" $ | nindent 4 }}
spec: {{- nindent 2 . }}
{{- end }}
