apiVersion: v1
kind: Service
metadata:
  name: {{ include "regulars.name" . }}
  labels: {{- include "regulars.labels" . | nindent 4 }}
spec:
  selector: {{- include "regulars.selector" . | nindent 4 }}
  ports:
    - { name: http, port: 9464, targetPort: http }
---
# The names by which instances reach each other. A pod owns partitions before the probe has seen it
# ready, and a failed look-up is cached, so the names must not wait for readiness.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "regulars.name" . }}-peers
  labels: {{- include "regulars.labels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "regulars.selector" . | nindent 4 }}
  ports:
    - { name: http, port: 9464, targetPort: http }
