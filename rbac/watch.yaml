# All that `uplevel watch`, `check --kubeconfig` and, with helm.yaml, `preflight` need with the built-in rules. It allows no write.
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
  - { apiGroups: [machine.openshift.io], resources: [machinesets, machines], verbs: [list, watch] }
  # For diagnosis, and for the rules about what must still work at the end. Without these, a run says what it could not read.
  # Add your own custom kinds, so that they are judged too.
  - apiGroups: [""]
    resources: [events, namespaces, services, persistentvolumeclaims, persistentvolumes, resourcequotas, limitranges]
    verbs: [list, watch]
  - { apiGroups: [apps], resources: [replicasets], verbs: [list, watch] }
  - { apiGroups: [batch], resources: [jobs], verbs: [list, watch] }
  - { apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch] }
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations, validatingadmissionpolicies]
    verbs: [list, watch]
  - { apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list, watch] }
  - { apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [list, watch] }
  - { apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests], verbs: [list, watch] }
  - { apiGroups: [networking.k8s.io], resources: [ingresses, ingressclasses], verbs: [list, watch] }
  - { apiGroups: [gateway.networking.k8s.io], resources: [httproutes, gateways, gatewayclasses], verbs: [list, watch] }
  - { apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch] }
  - { apiGroups: [storage.k8s.io], resources: [storageclasses, volumeattachments], verbs: [list, watch] }
  - { apiGroups: [apiserver.openshift.io], resources: [apirequestcounts], verbs: [list, watch] }
  - { apiGroups: [operators.coreos.com], resources: [subscriptions, installplans, clusterserviceversions, catalogsources], verbs: [list, watch] }
  - { apiGroups: [olm.operatorframework.io], resources: [clusterextensions], verbs: [list, watch] }
  - { apiGroups: [cluster.x-k8s.io], resources: [clusters], verbs: [list, watch] }
  - { apiGroups: [controlplane.cluster.x-k8s.io], resources: [kubeadmcontrolplanes], verbs: [list, watch] }
  - { apiGroups: [config.openshift.io], resources: [featuregates], verbs: [list, watch] }
  # Preflight: gates, and the uses of removed APIs.
  - { apiGroups: [""], resources: [configmaps], resourceNames: [admin-gates, admin-acks, supported-versions], verbs: [get] }
  - { nonResourceURLs: [/metrics], verbs: [get] }
  - { apiGroups: [flowcontrol.apiserver.k8s.io], resources: [flowschemas, prioritylevelconfigurations], verbs: [list] }
  - { apiGroups: [batch], resources: [cronjobs], verbs: [list] }
  - { apiGroups: [storage.k8s.io], resources: [csistoragecapacities], verbs: [list] }
  # Prometheus: OpenShift's by its Route, and kube-prometheus's through the API server. Routes are probed too.
  - { apiGroups: [route.openshift.io], resources: [routes], verbs: [get] }
  - { apiGroups: [""], resources: [configmaps], resourceNames: [default-ingress-cert], verbs: [get] }
  - { apiGroups: [monitoring.coreos.com], resources: [prometheuses/api], resourceNames: [k8s], verbs: [get] }
  - { apiGroups: [""], resources: [services/proxy], resourceNames: ["prometheus-k8s:9090", "kube-prometheus-stack-prometheus:9090"], verbs: [get] }
  # The API's probe, and what tells this cluster from another.
  - { apiGroups: [""], resources: [namespaces], resourceNames: [default], verbs: [get] }
  # The name of a guest's kubeconfig.
  - { apiGroups: [hypershift.openshift.io], resources: [hostedclusters], verbs: [get] }
  # An install's log, a crashing container's last lines, and the evidence of a failure.
  - { apiGroups: [""], resources: [pods/log], verbs: [get] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: uplevel-watch }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: uplevel-watch }
subjects:
  - { kind: ServiceAccount, name: uplevel-watch, namespace: default }
