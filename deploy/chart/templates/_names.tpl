{{/* It always has "zenith-bus" in it, by which the alert rules know the scrape job. It leaves room for "-worker". */}}
{{- define "zenith-bus.name" -}}
{{- $name := .Release.Name -}}
{{- if not (contains "zenith-bus" $name) -}}
{{- $name = printf "%s-zenith-bus" ($name | trunc 45 | trimSuffix "-") -}}
{{- end -}}
{{- $name -}}
{{- end -}}

{{- define "zenith-bus.labels" -}}
app.kubernetes.io/name: zenith-bus
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}
