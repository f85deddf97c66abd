# A healthy hub and hosted cluster at 4.18.0. harness/src/stories/script.rs explains the shorthand.
- ClusterVersion/version: &version
    { history: 4.18.0 Completed, status.observedGeneration: 1, Available: True, Progressing: False, Failing: False, ReleaseAccepted: True }
- ClusterOperator/etcd: &operator { version: 4.18.0, Available: True, Progressing: False, Degraded: False }
- ClusterOperator/network: *operator
- ClusterOperator/add-on: { <<: *operator, version: 1.2.3 }
- MachineConfig/m-old: { mco.release-image-version: 4.18.0 }
- MachineConfig/w-old: { mco.release-image-version: 4.18.0 }
- MachineConfig/m-new: { mco.release-image-version: 4.19.5 }
- MachineConfig/w-new: { mco.release-image-version: 4.19.5 }
- MachineConfigPool/master: &pool
    spec: { nodeSelector: { matchLabels: { node-role.kubernetes.io/master: "" } }, configuration: { name: m-old } }
    status: { configuration: { name: m-old }, machineCount: 1, updatedMachineCount: 1, degradedMachineCount: 0 }
    Updated: True
    Updating: False
    Degraded: False
- MachineConfigPool/worker:
    <<: *pool
    spec: { nodeSelector: { matchLabels: { node-role.kubernetes.io/worker: "" } }, configuration: { name: w-old } }
    status: { configuration: { name: w-old }, machineCount: 2, updatedMachineCount: 2, degradedMachineCount: 0 }
- Node/m0:
    metadata.labels: { node-role.kubernetes.io/master: "" }
    status.nodeInfo: &info { kubeletVersion: v1.31.4, bootID: first }
    mco.currentConfig: m-old
    mco.desiredConfig: m-old
    Ready: True
- Node/w0: &worker
    metadata.labels: { node-role.kubernetes.io/worker: "" }
    status.nodeInfo: *info
    mco.currentConfig: w-old
    mco.desiredConfig: w-old
    Ready: True
- Node/w1: *worker
- DaemonSet/openshift-net/agent:
    spec.selector.matchLabels: { app: agent }
    status: { observedGeneration: 1, desiredNumberScheduled: 3, updatedNumberScheduled: 3, numberAvailable: 3 }
- Pod/openshift-net/agent-a: &pod
    metadata: { labels: { app: agent }, ownerReferences: [{ kind: DaemonSet, name: agent }] }
    spec.nodeName: m0
    status: { phase: Running, containerStatuses: [{ name: main, ready: true, restartCount: 0 }] }
    Ready: True
- Pod/openshift-net/agent-b: { <<: *pod, spec.nodeName: w0 }
- HostedCluster/clusters/guest:
    spec: { release: { image: "r/ocp:4.18.0" }, platform: { agent: { agentNamespace: hosts } } }
    history: 4.18.0 Completed
    Available: True
    Progressing: False
    Degraded: False
- NodePool/clusters/pool:
    spec: { clusterName: guest, replicas: 2, release: { image: "r/ocp:4.18.0" }, management: { upgradeType: InPlace } }
    status: { version: 4.18.0, replicas: 2 }
    Ready: True
    UpdatingVersion: False
- Machine.cluster.x-k8s.io/clusters-guest/one:
    metadata.annotations: { hypershift.openshift.io/nodePool: clusters/pool }
    status: { phase: Running, nodeRef: { name: g0 } }
- BareMetalHost/hosts/spare: { spec.online: true, status.provisioning.state: provisioned }
- hosted:ClusterVersion/version: *version
- hosted:ClusterOperator/network: *operator
- hosted:Node/g0: &guest
    metadata.labels: { hypershift.openshift.io/nodePool: pool }
    status.nodeInfo: *info
    Ready: True
- hosted:Node/g1: *guest
- 24h
