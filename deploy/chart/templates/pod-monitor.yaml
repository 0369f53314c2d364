{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "zenith-bus.name" . }}
  labels: {{ merge (include "zenith-bus.labels" . | fromYaml) .Values.podMonitor.labels | toJson }}
spec:
  selector:
    matchLabels:
      {{- include "zenith-bus.labels" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      path: /metrics
      interval: {{ .Values.podMonitor.interval }}
      authorization:
        credentials:
          name: {{ quote .Values.secret.name }}
          key: {{ quote .Values.podMonitor.secretKey }}
{{- end }}
