{{- include "klamm.checks" . -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "klamm.metadata" . | nindent 2 }}
data:
  {{- $files := dict "prepare" (.Files.Get "files/prepare") }}
  {{- $_ := set $files "server.properties" (include "klamm.serverProperties" .) }}
  {{- $_ = set $files "client.properties" (include "klamm.clientProperties" .) }}
  {{- toYaml $files | nindent 2 }}
