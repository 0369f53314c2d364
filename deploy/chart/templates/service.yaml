apiVersion: v1
kind: Service
metadata:
  name: {{ include "zenith-bus.name" . }}
  labels:
    {{- include "zenith-bus.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "zenith-bus.labels" . | nindent 4 }}
    app.kubernetes.io/component: api
  ports:
    - { name: http, port: {{ .Values.service.port }}, targetPort: http }
