apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "regulars.name" . }}
  labels: {{- include "regulars.labels" . | nindent 4 }}
data:
  regulars.toml: {{ quote .Values.config }}
