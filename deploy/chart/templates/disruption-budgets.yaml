{{- range $role := list "api" "worker" }}
---
# Draining nodes takes one pod of a role at a time.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "zenith-bus.name" $ }}-{{ $role }}
  labels:
    {{- include "zenith-bus.labels" $ | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "zenith-bus.labels" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $role }}
{{- end }}
