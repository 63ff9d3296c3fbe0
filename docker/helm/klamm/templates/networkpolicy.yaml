{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "klamm.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "klamm.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    # The tools in a broker's pod use the clients' port.
    - ports: [{ port: 9092 }, { port: 9093 }]
      from:
        - podSelector:
            matchLabels:
              {{- include "klamm.selector" . | nindent 14 }}
    {{- /* A rule with an empty `from` would let in everyone. */}}
    {{- with .Values.networkPolicy.clients }}
    - ports: [{ port: 9092 }]
      from: {{ toJson . }}
    {{- end }}
    {{- with .Values.networkPolicy.http }}
    - ports: [{ port: 8048 }]
      from: {{ toJson . }}
    {{- end }}
{{- end }}
