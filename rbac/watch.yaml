# All that `uplevel watch` and `check --kubeconfig` need with the built-in rules. It allows no write.
# Add `list` and `watch` for any other kind that your rules name.
apiVersion: v1
kind: ServiceAccount
metadata: { name: uplevel-watch, namespace: default }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: uplevel-watch }
rules:
  - { apiGroups: [""], resources: [nodes, pods], verbs: [list, watch] }
  - { apiGroups: [apps], resources: [deployments, daemonsets, statefulsets], verbs: [list, watch] }
  - { apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch] }
  - { apiGroups: [config.openshift.io], resources: [clusterversions, clusteroperators, infrastructures], verbs: [list, watch] }
  - { apiGroups: [machineconfiguration.openshift.io], resources: [machineconfigpools, machineconfigs], verbs: [list, watch] }
  - { apiGroups: [hypershift.openshift.io], resources: [hostedclusters, nodepools, controlplanecomponents], verbs: [list, watch] }
  - { apiGroups: [cluster.x-k8s.io], resources: [machinedeployments, machinesets, machines], verbs: [list, watch] }
  - { apiGroups: [capi-provider.agent-install.openshift.io], resources: [agentmachines], verbs: [list, watch] }
  - { apiGroups: [agent-install.openshift.io], resources: [agents], verbs: [list, watch] }
  - { apiGroups: [metal3.io], resources: [baremetalhosts], verbs: [list, watch] }
  # For your own rules and steps, in which a bare `Machine` or `MachineSet` means these too.
  - { apiGroups: [machine.openshift.io], resources: [machinesets, machines], verbs: [list, watch] }
  # The API's probe, and what tells this cluster from another.
  - { apiGroups: [""], resources: [namespaces], resourceNames: [default], verbs: [get] }
  # The name of a guest's kubeconfig.
  - { apiGroups: [hypershift.openshift.io], resources: [hostedclusters], verbs: [get] }
  # An install's log, a crashing container's last lines, and the evidence of a failure.
  - { apiGroups: [""], resources: [pods/log], verbs: [get] }
  - { apiGroups: [""], resources: [events], verbs: [list] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: uplevel-watch }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: uplevel-watch }
subjects:
  - { kind: ServiceAccount, name: uplevel-watch, namespace: default }
