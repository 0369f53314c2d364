{{/* Helm reads numbers as floats, and would print a million as 1e+06. */}}
{{- define "zenith-bus.settingText" -}}
{{- if kindIs "slice" . }}{{ join "," . }}{{ else if kindIs "string" . }}{{ . }}{{ else }}{{ toJson . }}{{ end -}}
{{- end -}}

{{- define "zenith-bus.secretKeys" -}}
{{- concat (list "DATABASE_URL" "ZENITH_ENCRYPTION_KEY" "ZENITH_ADMIN_KEY") .Values.secret.extraKeys | uniq | toJson -}}
{{- end -}}

{{- define "zenith-bus.environment" -}}
{{- $secrets := list "DATABASE_URL" "ZENITH_ENCRYPTION_KEY" "ZENITH_ADMIN_KEY" "ZENITH_JWT_SECRET" "ZENITH_OIDC_CLIENT_SECRET" "ZENITH_PROXY_URL" "ZENITH_HOST_SECRET" "OTEL_EXPORTER_OTLP_HEADERS" "OTEL_EXPORTER_OTLP_TRACES_HEADERS" -}}
{{- $keys := include "zenith-bus.secretKeys" . | fromJsonArray -}}
- name: ZENITH_LISTEN
  value: 0.0.0.0
- name: ZENITH_PORT
  value: {{ .Values.port | quote }}
{{- range $keys }}
{{- if not (has . (append $secrets "ZENITH_HOST_URL")) }}
{{- fail (printf "secret.extraKeys: %s is not a secret that the service reads from a file" .) }}
{{- end }}
- name: {{ . }}_FILE
  value: /etc/zenith-bus/secrets/{{ . }}
{{- end }}
{{- range $name, $value := .Values.settings }}
{{- if has $name (concat $secrets $keys) }}
{{- fail (printf "settings.%s is a secret. Put it in the Secret, and name it in secret.extraKeys" $name) }}
{{- end }}
{{- if has $name (list "ZENITH_ROLE" "ZENITH_LISTEN" "ZENITH_PORT") }}
{{- fail (printf "settings.%s is set by the chart" $name) }}
{{- end }}
{{- if not (kindIs "invalid" $value) }}
- name: {{ $name | quote }}
  value: {{ include "zenith-bus.settingText" $value | quote }}
{{- end }}
{{- end }}
{{- end -}}

{{/*
A kill parks the sends in flight, so a stop must outlast the longest attempt. That is three requests, such as for a token,
the send and a new token, each with a connector's longest timeout or ZENITH_DELIVERY_TIMEOUT_MS. The rest is for closing
the server and recording results.
*/}}
{{- define "zenith-bus.stopSeconds" -}}
{{- $requestMs := max 60000 (.Values.settings.ZENITH_DELIVERY_TIMEOUT_MS | int64) -}}
{{- add (div (mul 3 $requestMs) 1000) 45 -}}
{{- end -}}
