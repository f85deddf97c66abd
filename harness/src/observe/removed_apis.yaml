# The versions of kinds that Kubernetes has stopped serving, from its deprecated API migration guide.
# An API server names those that are called by itself, so this is only for stored manifests.
knownUpTo: 34
removals:
  - { minor: 16, api: extensions/v1beta1, successor: apps/v1, kinds: [Deployment, DaemonSet, ReplicaSet] }
  - { minor: 16, api: extensions/v1beta1, successor: networking.k8s.io/v1, kinds: [NetworkPolicy] }
  - { minor: 16, api: apps/v1beta1, successor: apps/v1, kinds: [Deployment, StatefulSet] }
  - { minor: 16, api: apps/v1beta2, successor: apps/v1, kinds: [Deployment, DaemonSet, ReplicaSet, StatefulSet] }
  - minor: 22
    api: admissionregistration.k8s.io/v1beta1
    successor: admissionregistration.k8s.io/v1
    kinds: [MutatingWebhookConfiguration, ValidatingWebhookConfiguration]
  - { minor: 22, api: apiextensions.k8s.io/v1beta1, successor: apiextensions.k8s.io/v1, kinds: [CustomResourceDefinition] }
  - { minor: 22, api: apiregistration.k8s.io/v1beta1, successor: apiregistration.k8s.io/v1, kinds: [APIService] }
  - { minor: 22, api: certificates.k8s.io/v1beta1, successor: certificates.k8s.io/v1, kinds: [CertificateSigningRequest] }
  - { minor: 22, api: coordination.k8s.io/v1beta1, successor: coordination.k8s.io/v1, kinds: [Lease] }
  - { minor: 22, api: extensions/v1beta1, successor: networking.k8s.io/v1, kinds: [Ingress] }
  - { minor: 22, api: networking.k8s.io/v1beta1, successor: networking.k8s.io/v1, kinds: [Ingress, IngressClass] }
  - minor: 22
    api: rbac.authorization.k8s.io/v1beta1
    successor: rbac.authorization.k8s.io/v1
    kinds: [ClusterRole, ClusterRoleBinding, Role, RoleBinding]
  - { minor: 22, api: scheduling.k8s.io/v1beta1, successor: scheduling.k8s.io/v1, kinds: [PriorityClass] }
  - { minor: 22, api: storage.k8s.io/v1beta1, successor: storage.k8s.io/v1, kinds: [CSIDriver, CSINode, StorageClass, VolumeAttachment] }
  - { minor: 25, api: autoscaling/v2beta1, successor: autoscaling/v2, kinds: [HorizontalPodAutoscaler] }
  - { minor: 25, api: batch/v1beta1, successor: batch/v1, kinds: [CronJob] }
  - { minor: 25, api: discovery.k8s.io/v1beta1, successor: discovery.k8s.io/v1, kinds: [EndpointSlice] }
  - { minor: 25, api: node.k8s.io/v1beta1, successor: node.k8s.io/v1, kinds: [RuntimeClass] }
  - { minor: 25, api: policy/v1beta1, successor: policy/v1, kinds: [PodDisruptionBudget] }
  - { minor: 25, api: policy/v1beta1, kinds: [PodSecurityPolicy] }
  - { minor: 26, api: autoscaling/v2beta2, successor: autoscaling/v2, kinds: [HorizontalPodAutoscaler] }
  - minor: 26
    api: flowcontrol.apiserver.k8s.io/v1beta1
    successor: flowcontrol.apiserver.k8s.io/v1beta2
    kinds: [FlowSchema, PriorityLevelConfiguration]
  - { minor: 27, api: storage.k8s.io/v1beta1, successor: storage.k8s.io/v1, kinds: [CSIStorageCapacity] }
  - minor: 29
    api: flowcontrol.apiserver.k8s.io/v1beta2
    successor: flowcontrol.apiserver.k8s.io/v1beta3
    kinds: [FlowSchema, PriorityLevelConfiguration]
  - minor: 32
    api: flowcontrol.apiserver.k8s.io/v1beta3
    successor: flowcontrol.apiserver.k8s.io/v1
    kinds: [FlowSchema, PriorityLevelConfiguration]
  - minor: 34
    api: admissionregistration.k8s.io/v1beta1
    successor: admissionregistration.k8s.io/v1
    kinds: [ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding]
  - minor: 34
    api: resource.k8s.io/v1alpha3
    successor: resource.k8s.io/v1beta1
    kinds: [DeviceClass, ResourceClaim, ResourceClaimTemplate, ResourceSlice]
