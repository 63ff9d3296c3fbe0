{{- if gt (int .Values.brokers) 1 -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "klamm.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "klamm.selector" . | nindent 6 }}
{{- end }}
