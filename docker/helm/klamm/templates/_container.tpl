{{- /* What the broker's container shares with the one that prepares for it. It ends in the mounts. */}}
{{- define "klamm.container" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | toJson }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
env:
  - name: POD_NAME
    valueFrom:
      fieldRef:
        fieldPath: metadata.name
  - name: KAFKA_BROKER_ID
    valueFrom:
      fieldRef:
        fieldPath: metadata.labels['apps.kubernetes.io/pod-index']
  {{- $host := printf "$(POD_NAME).%s" (include "klamm.host" .) }}
  - name: KAFKA_ADVERTISED_LISTENERS
    value: CLIENTS://{{ $host }}:9092,BROKERS://{{ $host }}:9093
resources: {{ toJson .Values.resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
volumeMounts:
  - name: data
    mountPath: /var/lib/kafka/data
  - name: config
    mountPath: /etc/klamm/config
    readOnly: true
  - name: run
    mountPath: /run/klamm
  - name: tmp
    mountPath: /tmp
  {{- if .Values.tls.secret }}
  - name: tls
    mountPath: /etc/klamm/tls
    readOnly: true
  {{- end }}
  {{- range $index, $name := .Values.secrets }}
  - name: secret-{{ $index }}
    mountPath: /etc/klamm/secrets/{{ $name }}
    readOnly: true
  {{- end }}
{{- end }}

{{- /* Takes a volume's name and a Secret's. Only the pod's group may read the files. */}}
{{- define "klamm.secretVolume" -}}
- name: {{ index . 0 }}
  secret:
    secretName: {{ index . 1 | quote }}
    defaultMode: 0440
{{- end }}
