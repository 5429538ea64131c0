{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "kubedag.fullname" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "kubedag.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "kubedag.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: workers}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/managed-by: kubedag}
          {{- with .Values.namespaces }}
          namespaceSelector:
            matchExpressions:
              - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
          {{- else }}
          namespaceSelector: {}
          {{- end }}
    - ports: [{port: metrics}]
      {{- with .Values.networkPolicy.metricsFrom }}
      from: {{ toJson . }}
      {{- end }}
    {{- if .Values.server.enabled }}
    - ports: [{port: http}]
      {{- with .Values.networkPolicy.serverFrom }}
      from: {{ toJson . }}
      {{- end }}
    {{- end }}
{{- end }}
