# What stands in the way of the workloads.
---
{ apiVersion: v1, kind: Namespace, metadata: { name: policy } }
---
{ apiVersion: v1, kind: Namespace, metadata: { name: hooked } }
---
{ apiVersion: v1, kind: Namespace, metadata: { name: rationed } }
---
{ apiVersion: v1, kind: Namespace, metadata: { name: nameless } }
---
{ apiVersion: v1, kind: Namespace, metadata: { name: ranked } }
---
{ apiVersion: v1, kind: Namespace, metadata: { name: limited } }
---
{ apiVersion: v1, kind: Namespace, metadata: { name: stateful } }
---
{ apiVersion: v1, kind: Namespace, metadata: { name: leaving } }
---
{ apiVersion: v1, kind: Namespace, metadata: { name: custom } }
---
{ apiVersion: v1, kind: Namespace, metadata: { name: restricted, labels: { pod-security.kubernetes.io/enforce: restricted } } }
---
{ apiVersion: v1, kind: ResourceQuota, metadata: { namespace: rationed, name: none }, spec: { hard: { pods: "0" } } }
---
{ apiVersion: v1, kind: LimitRange, metadata: { namespace: limited, name: small }, spec: { limits: [{ type: Container, max: { cpu: 100m } }] } }
---
{ apiVersion: v1, kind: Service, metadata: { namespace: policy, name: other }, spec: { ports: [{ port: 443 }] } }
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: { namespace: stateful, name: data }
spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 1Gi } } }
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: { name: policy }
webhooks:
  - name: policy.example.com
    clientConfig: { service: { namespace: policy, name: policy } }
    namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: hooked } }
    rules: [{ operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods] }]
    sideEffects: None
    admissionReviewVersions: [v1]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: widgets.example.com }
spec:
  group: example.com
  scope: Namespaced
  names: { kind: Widget, plural: widgets }
  versions:
    - { name: v1, served: true, storage: true, schema: { openAPIV3Schema: { type: object, x-kubernetes-preserve-unknown-fields: true } } }
