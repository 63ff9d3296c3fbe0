{{- /* A map as a properties file, in which no value can begin another line. */}}
{{- define "klamm.properties" -}}
{{- range $key, $value := . }}
  {{- /* toString would write a large number with an exponent. */}}
  {{- $text := ternary $value (toJson $value) (kindIs "string" $value) }}
  {{- $escaped := $text | replace `\` `\\` | replace "\n" `\n` | replace "\r" `\r` }}
  {{- printf "%s=%s\n" $key $escaped }}
{{- end }}
{{- end }}

{{- /* The broker and the tools in its pod share these. */}}
{{- define "klamm.stores" -}}
{{- if .Values.tls.secret }}
ssl.keystore.type: PEM
{{- if .Values.tls.combinedEntry }}
ssl.keystore.location: /etc/klamm/tls/{{ .Values.tls.combinedEntry }}
{{- else }}
ssl.keystore.location: /run/klamm/broker.pem
{{- end }}
ssl.truststore.type: PEM
ssl.truststore.location: /etc/klamm/tls/ca.crt
{{- end }}
{{- end }}

{{- /* What differs between brokers is in each pod's variables. */}}
{{- define "klamm.ownSettings" -}}
{{- $protocol := include "klamm.protocol" . }}
{{- $providers := list }}
{{- /* The root of a volume may hold lost+found. */}}
log.dirs: /var/lib/kafka/data/logs
listeners: CLIENTS://:9092,BROKERS://:9093
listener.security.protocol.map: CLIENTS:{{ $protocol }},BROKERS:{{ $protocol }}
inter.broker.listener.name: BROKERS
klamm.http.listener: {{ if .Values.tls.secret }}https://{{ end }}0.0.0.0:8048
{{- with .Values.zookeeper.connect }}
zookeeper.connect: {{ toJson . }}
{{- end }}
{{- include "klamm.stores" . }}

{{- if .Values.tls.requireClientCertificate }}
listener.name.clients.ssl.client.auth: required
listener.name.brokers.ssl.client.auth: required
{{- end }}

{{- if .Values.sasl.secret }}
{{- $providers = append $providers "login" }}
{{- $superUsers := prepend .Values.sasl.superUsers .Values.sasl.brokerUser }}
sasl.enabled.mechanisms: SCRAM-SHA-256,SCRAM-SHA-512
sasl.mechanism.inter.broker.protocol: SCRAM-SHA-512
listener.name.brokers.scram-sha-512.sasl.jaas.config: ${login:/run/klamm/client.properties:sasl.jaas.config}
config.providers.login.class: org.apache.kafka.common.config.provider.FileConfigProvider
config.providers.login.param.allowed.paths: /run/klamm
authorizer.class.name: org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users: {{ printf "User:%s" (join ";User:" $superUsers) | toJson }}
{{- end }}

{{- if .Values.secrets }}
{{- $providers = append $providers "secret" }}
config.providers.secret.class: org.apache.kafka.common.config.provider.DirectoryConfigProvider
config.providers.secret.param.allowed.paths: /etc/klamm/secrets
{{- end }}

{{- with $providers }}
config.providers: {{ join "," . }}
{{- end }}
{{- end }}

{{- define "klamm.serverProperties" -}}
{{- include "klamm.properties" (include "klamm.ownSettings" . | fromYaml) }}
{{- include "klamm.properties" .Values.settings }}
{{- end }}

{{- /* files/prepare adds the login. */}}
{{- define "klamm.clientProperties" -}}
{{- $settings := include "klamm.stores" . | fromYaml }}
{{- $_ := set $settings "security.protocol" (include "klamm.protocol" .) }}
{{- if .Values.sasl.secret }}
  {{- $_ = set $settings "sasl.mechanism" "SCRAM-SHA-512" }}
{{- end }}
{{- include "klamm.properties" $settings }}
{{- end }}
