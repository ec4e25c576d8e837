{{- $tier := list . "export" }}
{{- if not .Values.models.existingClaim }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "takt.claim" . }}
  labels: {{ include "takt.labels" $tier }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [{{ .Values.models.accessMode }}]
  {{- with .Values.models.storageClass }}
  storageClassName: {{ . | quote }}
  {{- end }}
  resources:
    requests: {storage: {{ .Values.models.size }}}
{{- end }}
{{- range .Values.models.export }}
---
apiVersion: batch/v1
kind: Job
metadata:
  # A job cannot be changed, so other values make another job.
  name: {{ include "takt.name" $ }}-export-{{ list . $.Values.models $.Values.image $.Chart.Version $.Chart.AppVersion | toJson | sha256sum | trunc 8 }}
  labels: {{ include "takt.labels" $tier }}
spec:
  backoffLimit: 3
  template:
    metadata:
      labels: {{ include "takt.labels" $tier }}
    spec:
      {{- include "takt.pod" $tier | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: export
          {{- include "takt.container" $tier | nindent 10 }}
          command: [sh, -c, 'test -d "/models/$0" || exec takt "$@"', {{ .name | quote }}]
          args: {{ concat (list "export" .checkpoint "--name" .name) (toStrings (.flags | default list)) | toJson }}
          env: {{ toJson $.Values.models.env }}
          resources: {{ toJson $.Values.models.resources }}
          volumeMounts:
            - {name: models, mountPath: /models}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: models
          persistentVolumeClaim: {claimName: {{ include "takt.claim" $ }}}
        - {name: tmp, emptyDir: {}}
{{- end }}
