# Lets both accounts read a guest's kubeconfig, which makes them administrators of that guest.
# Put in your HostedClusters' namespace and Secrets, or leave this out and use --guest-kubeconfig.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: uplevel-guests, namespace: clusters }
rules:
  - { apiGroups: [""], resources: [secrets], resourceNames: [hosted-admin-kubeconfig], verbs: [get] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: uplevel-guests, namespace: clusters }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: uplevel-guests }
subjects:
  - { kind: ServiceAccount, name: uplevel-watch, namespace: default }
  - { kind: ServiceAccount, name: uplevel-drive, namespace: default }
