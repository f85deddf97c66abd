{{- $authority := genCA "widgets" 365 }}
{{- $host := printf "operator.%s.svc" .Release.Namespace }}
{{- $identity := genSignedCert $host nil (list $host) 365 $authority }}
apiVersion: v1
kind: Secret
metadata: { name: operator, labels: { app: widget-operator } }
type: kubernetes.io/tls
data: { tls.crt: {{ b64enc $identity.Cert }}, tls.key: {{ b64enc $identity.Key }} }
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: widgets.example.com }
spec:
  group: example.com
  scope: Namespaced
  names: { kind: Widget, plural: widgets }
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig:
        caBundle: {{ b64enc $authority.Cert }}
        service: { namespace: {{ .Release.Namespace }}, name: operator, path: /convert }
  versions:
    {{- range $version, $colour := dict "v1" "colour" "v2" "color" }}
    {{- if not (and (eq $version "v1") (eq $.Values.break "version")) }}
    - name: {{ $version }}
      served: true
      storage: {{ eq $version "v2" }}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                {{ $colour }}: { type: string }
                {{- if ne $.Values.break "field" }}
                size: { type: integer }
                {{- end }}
            status: { type: object, x-kubernetes-preserve-unknown-fields: true }
    {{- end }}
    {{- end }}
