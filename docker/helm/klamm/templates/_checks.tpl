{{- /* Refuses values that would lose data, leak a secret, or protect less than they seem to. */}}
{{- define "klamm.checks" -}}
{{- $tls := .Values.tls }}
{{- $sasl := .Values.sasl }}
{{- if not .Values.image.repository }}
  {{- fail "Set image.repository to where you have pushed Klamm's image." }}
{{- end }}
{{- if and (gt (int .Values.brokers) 1) (not .Values.zookeeper.connect) }}
  {{- fail "More than one broker needs zookeeper.connect." }}
{{- end }}
{{- if and (or $tls.requireClientCertificate $tls.combinedEntry) (not $tls.secret) }}
  {{- fail "tls.requireClientCertificate and tls.combinedEntry need tls.secret." }}
{{- end }}
{{- if and $sasl.superUsers (not $sasl.secret) }}
  {{- fail "sasl.superUsers needs sasl.secret." }}
{{- end }}
{{- if not (or $sasl.secret $tls.requireClientCertificate .Values.allowAnonymous) }}
  {{- fail "Nothing asks clients who they are. Set sasl.secret or tls.requireClientCertificate, or else allowAnonymous=true." }}
{{- end }}

{{- $own := include "klamm.ownSettings" . | fromYaml }}
{{- $reserved := list "broker.id" "node.id" "advertised.listeners" "log.dir" "zookeeper.connect" "config.providers" }}
{{- range $key, $value := .Values.settings }}
  {{- if or (hasKey $own $key) (has $key $reserved) }}
    {{- fail (printf "The chart sets %s from its other values. Remove it from settings." $key) }}
  {{- end }}
  {{- $isSecret := regexMatch `(password|secret|jaas\.config|\.digest|keystore\.key)$` (lower $key) }}
  {{- if and $isSecret (not (regexMatch `^\$\{secret:[^}]+\}$` (toString $value))) }}
    {{- fail (printf "%s is a secret. Put it in a Secret, list that in secrets, and write ${secret:/etc/klamm/secrets/NAME:ENTRY}." $key) }}
  {{- end }}
  {{- if and (contains "${secret:" (toString $value)) (not $.Values.secrets) }}
    {{- fail (printf "%s refers to a Secret. List that in secrets." $key) }}
  {{- end }}
{{- end }}
{{- end }}
