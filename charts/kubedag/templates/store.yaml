{{- if and .Values.persistence.enabled (not .Values.persistence.existingClaim) (not .Values.objectStorage.url) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "kubedag.fullname" . }}-store
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "kubedag.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  accessModes: [{{ .Values.persistence.accessMode }}]
  {{- with .Values.persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ quote .Values.persistence.size }}}
{{- end }}
