# Lets preflight look for removed APIs in the manifests of Helm's releases. Helm keeps those in Secrets or
# ConfigMaps, and RBAC cannot pick them by label, so this lets both accounts read every Secret.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: uplevel-helm }
rules:
  - { apiGroups: [""], resources: [secrets, configmaps], verbs: [list] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: uplevel-helm }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: uplevel-helm }
subjects:
  - { kind: ServiceAccount, name: uplevel-watch, namespace: default }
  - { kind: ServiceAccount, name: uplevel-drive, namespace: default }
