# What differs between any two clusters, or between an upgrade and an install that are both right.
# Each is written as for `compare --ignore`.

# Objects that come and go, or that belong to the machines.
- Event
- Pod
- ReplicaSet
- ControllerRevision
- Job
- Lease
- Endpoints
- EndpointSlice
- Node
- CSINode
- VolumeAttachment
- PersistentVolume
- CertificateSigningRequest
- CertificateRequest
- Machine
- MachineSet
- AgentMachine
- Agent
- BareMetalHost
- InstallPlan
- APIRequestCount
- Service/default/kubernetes
- MachineConfig/rendered-*
- ConfigMap/*/kube-root-ca.crt
- ConfigMap/*/openshift-service-ca.crt
- Secret/*/sh.helm.release.*
- Secret/*/*-dockercfg-*

# What the API server and the controllers write.
- "*:apiVersion"
- "*:status"
- "*:metadata.generation"
- "*:metadata.creationTimestamp"
- "*:metadata.ownerReferences*.uid"
- "*:metadata.annotations.*kubernetes.io/revision"
- "*:metadata.annotations.deprecated.daemonset.template.generation"
- "*:*kubectl.kubernetes.io/restartedAt"
- "*:*caBundle"
- "Service:spec.clusterIP"
- "Service:spec.clusterIPs"
- "Service:spec.healthCheckNodePort"
- "Service:spec.ports*.nodePort"
- "ServiceAccount:secrets"
- "ServiceAccount:imagePullSecrets[*-dockercfg-*]"
- "PersistentVolumeClaim:spec.volumeName"
- "PersistentVolumeClaim:metadata.annotations.volume.kubernetes.io/selected-node"
- "MachineConfigPool:spec.configuration"

# How the upgrade was asked for.
- "ClusterVersion:spec.desiredUpdate"
- "*:metadata.annotations.uplevel/*"
