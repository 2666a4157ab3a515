{{- $name := include "regulars.name" . -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "regulars.labels" . | nindent 4 }}
spec:
  serviceName: {{ $name }}-peers
  replicas: {{ .Values.replicas }}
  # With sequential start-up, the first pod would restore every partition and then lose most of them.
  # Updates still replace one pod at a time, and wait until it has restored its state.
  podManagementPolicy: Parallel
  minReadySeconds: 10
  selector:
    matchLabels: {{- include "regulars.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "regulars.labels" . | nindent 8 }}
      annotations:
        checksum/config: {{ sha256sum .Values.config | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      # Service link variables could start with REGULARS_ and be read as settings.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      {{- range $key, $value := pick .Values "serviceAccountName" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      containers:
        - name: regulars
          image: "{{ required "set image.repository" .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [run, --advertise, "$(POD_NAME).{{ $name }}-peers.{{ .Release.Namespace }}.svc:9464"]
          # Variables rather than flags, so that `kubectl exec` can run commands without flags.
          env:
            - name: POD_NAME
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - name: REGULARS_BROKERS
              value: {{ required "set brokers" (join "," .Values.brokers) | quote }}
            - name: REGULARS_TOPICS
              value: {{ required "set topics" (join "," .Values.topics) | quote }}
            - name: REGULARS_APP_ID
              value: {{ .Values.appId | default .Release.Name | quote }}
            - name: REGULARS_CONFIG
              value: /etc/regulars/config/regulars.toml
            - name: REGULARS_STATE_DIR
              value: /var/lib/regulars/state
            - name: REGULARS_LISTEN
              value: 0.0.0.0:9464
            - name: REGULARS_LOG_FORMAT
              value: json
            - name: REGULARS_SERVICE__INSTANCE_ID
              value: $(POD_NAME).{{ .Release.Namespace }}
            - name: REGULARS_SERVICE__SESSION_TIMEOUT_MS
              value: {{ int .Values.sessionTimeoutMs | quote }}
          {{- with .Values.envSecret }}
          envFrom:
            - secretRef: { name: {{ quote . }} }
          {{- end }}
          ports:
            - { name: http, containerPort: 9464 }
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 20
            timeoutSeconds: 5
          # Tolerates 30 seconds of failures, so that a short rebalance does not make a pod unready.
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: state, mountPath: /var/lib/regulars }
            - { name: config, mountPath: /etc/regulars/config, readOnly: true }
            {{- if .Values.filesSecret }}
            - { name: secrets, mountPath: /etc/regulars/secrets, readOnly: true }
            {{- end }}
      volumes:
        - name: config
          configMap: { name: {{ $name }} }
        {{- with .Values.filesSecret }}
        - name: secrets
          secret: { secretName: {{ quote . }} }
        {{- end }}
  # An unused volume would retain customers who are erased later. State can be restored from Kafka.
  persistentVolumeClaimRetentionPolicy: { whenDeleted: Delete, whenScaled: Delete }
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: { storage: {{ quote .Values.storage.size }} }
