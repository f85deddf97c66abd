# With watch.yaml, all that `uplevel e2e` needs to upgrade, scale, pause and unpause.
# Add whatever your suite's `apply`, `patch`, `delete`, `drain` and `run` steps touch.
# A `probe` of a Service needs `get` on services and, from outside the cluster, on services/proxy.
apiVersion: v1
kind: ServiceAccount
metadata: { name: uplevel-drive, namespace: default }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: uplevel-drive }
rules:
  - { apiGroups: [config.openshift.io], resources: [clusterversions], resourceNames: [version], verbs: [get, patch] }
  - { apiGroups: [machineconfiguration.openshift.io], resources: [machineconfigpools], verbs: [get, patch] }
  - { apiGroups: [hypershift.openshift.io], resources: [hostedclusters, nodepools], verbs: [get, patch] }
  # `acknowledge`.
  - { apiGroups: [""], resources: [configmaps], resourceNames: [admin-acks], verbs: [patch] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: uplevel-drive }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: uplevel-drive }
subjects:
  - { kind: ServiceAccount, name: uplevel-drive, namespace: default }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: uplevel-drive-watch }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: uplevel-watch }
subjects:
  - { kind: ServiceAccount, name: uplevel-drive, namespace: default }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: uplevel-lease, namespace: default }
rules:
  # `create` cannot be kept to a name.
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create] }
  - { apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [uplevel], verbs: [get, patch, delete] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: uplevel-lease, namespace: default }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: uplevel-lease }
subjects:
  - { kind: ServiceAccount, name: uplevel-drive, namespace: default }
