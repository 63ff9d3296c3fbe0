{{- define "klamm.selector" -}}
app.kubernetes.io/name: klamm
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- /* Every object is named after the release. */}}
{{- define "klamm.metadata" -}}
name: {{ .Release.Name | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "klamm.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .Release.Service | quote }}
  helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | quote }}
{{- end }}

{{- /* It resolves to every broker. A broker's own host is POD.HOST. */}}
{{- define "klamm.host" -}}
{{ .Release.Name }}.{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}
{{- end }}

{{- define "klamm.protocol" -}}
{{ if .Values.sasl.secret }}SASL_{{ end }}{{ if .Values.tls.secret }}SSL{{ else }}PLAINTEXT{{ end }}
{{- end }}
