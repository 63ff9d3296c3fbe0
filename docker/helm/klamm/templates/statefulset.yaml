{{- $scheme := ternary "HTTP" "HTTPS" (empty .Values.tls.secret) -}}
{{- $isCluster := gt (int .Values.brokers) 1 -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "klamm.metadata" . | nindent 2 }}
spec:
  replicas: {{ int .Values.brokers }}
  serviceName: {{ .Release.Name | quote }}
  # After an outage, a broker may not get in sync until the others are back.
  podManagementPolicy: Parallel
  updateStrategy:
    type: RollingUpdate
  selector:
    matchLabels:
      {{- include "klamm.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "klamm.selector" . | nindent 8 }}
      {{- /* Changed settings roll the pods. */}}
      {{- $checksum := include "klamm.serverProperties" . | sha256sum }}
      annotations: {{ merge (dict "checksum/settings" $checksum) .Values.podAnnotations | toJson }}
    spec:
      automountServiceAccountToken: false
      # A Service named kafka would add KAFKA_* variables, which are read as settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ int .Values.terminationGracePeriodSeconds }}
      securityContext: {{ toJson .Values.podSecurityContext }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $key := list "nodeSelector" "tolerations" "topologySpreadConstraints" "priorityClassName" "affinity" }}
      {{- with index $.Values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- if and .Values.oneBrokerPerNode (not .Values.affinity) }}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  {{- include "klamm.selector" . | nindent 18 }}
      {{- end }}
      initContainers:
        - name: prepare
          command: [bash, /etc/klamm/config/prepare, {{ quote .Values.sasl.brokerUser }}]
          {{- include "klamm.container" . | nindent 10 }}
            {{- if .Values.sasl.secret }}
            - name: users
              mountPath: /etc/klamm/users
              readOnly: true
            {{- end }}
      containers:
        - name: klamm
          command: [klamm, serve, /etc/klamm/config/server.properties]
          {{- include "klamm.container" . | nindent 10 }}
          ports:
            - name: clients
              containerPort: 9092
            - name: brokers
              containerPort: 9093
            - name: console
              containerPort: 8048
          # This passes during recovery too, so a slow start needs no probe of its own.
          livenessProbe:
            httpGet:
              path: /healthz
              port: console
              scheme: {{ $scheme }}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          # A rolling update and the disruption budget wait for this before they take the next broker.
          readinessProbe:
            httpGet:
              path: {{ ternary "/readyz/replicas" "/readyz" $isCluster }}
              port: console
              scheme: {{ $scheme }}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 2
      volumes:
        - name: config
          configMap:
            name: {{ .Release.Name | quote }}
        # It holds secrets, which must not reach the node's disk.
        - name: run
          emptyDir:
            medium: Memory
        - name: tmp
          emptyDir: {}
        {{- with .Values.tls.secret }}
        {{- include "klamm.secretVolume" (list "tls" .) | nindent 8 }}
        {{- end }}
        {{- with .Values.sasl.secret }}
        {{- include "klamm.secretVolume" (list "users" .) | nindent 8 }}
        {{- end }}
        {{- range $index, $name := .Values.secrets }}
        {{- include "klamm.secretVolume" (list (printf "secret-%d" $index) $name) | nindent 8 }}
        {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ toJson .Values.storage.size }}
