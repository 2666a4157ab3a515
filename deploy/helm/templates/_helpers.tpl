{{/* Truncated to allow for the suffixes that Kubernetes and the headless service append. */}}
{{- define "regulars.name" -}}
{{- $name := ternary .Release.Name (printf "%s-regulars" .Release.Name) (contains "regulars" .Release.Name) -}}
{{- $name | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{- define "regulars.selector" -}}
app.kubernetes.io/name: regulars
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "regulars.labels" -}}
{{ include "regulars.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "regulars.monitoringLabels" -}}
{{- toYaml (merge (include "regulars.labels" . | fromYaml) .Values.monitoring.labels) -}}
{{- end -}}
