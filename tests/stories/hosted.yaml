- rule: node-pool-not-ahead
  fails: [&arrived { NodePool/clusters/pool: { status.version: 4.19.5, UpdatingVersion: False } }]
  blame: [NodePool/clusters/pool]
  holds: [&plane { HostedCluster/clusters/guest: { history: "4.19.5 Completed, 4.18.0 Completed" } }, 1h, *arrived]

- rule: node-pool-max-unavailable
  start: [hosted:Node/g0: &taken { mco.currentConfig: a, mco.desiredConfig: b, spec.unschedulable: true }]
  fails: [hosted:Node/g1: *taken, 3s]
  blame: [NodePool/clusters/pool]
  holds: [hosted:Node/g1: { spec.unschedulable: true }, 1m]
- rule: node-pool-max-unavailable
  given: [NodePool/clusters/pool: { spec.management.upgradeType: Replace }]
  start: [&rolling { NodePool/clusters/pool: { spec.release.image: "r/ocp:4.19.5", UpdatingVersion: True } }]
  fails: [hosted:Node/g0: { spec.unschedulable: true }, 3s]
  blame: [NodePool/clusters/pool]
  holds:
    - hosted:Node/g2: { metadata.labels: { hypershift.openshift.io/nodePool: pool }, Ready: True }
    - hosted:Node/g0: { spec.unschedulable: true }
    - 1m

- rule: node-pool-left-alone
  start: [&hub { ClusterVersion/version: { history: "4.19.5 Partial, 4.18.0 Completed" } }]
  fails: # In the last moment of the hub's upgrade.
    - NodePool/clusters/pool: { UpdatingConfig: True }
    - ClusterVersion/version: { history: "4.19.5 Completed, 4.18.0 Completed" }
  blame: [NodePool/clusters/pool]
  holds: [1h]
  spares: [*rolling, 1h]

- rule: guest-nodes-left-alone
  start: [*hub]
  fails: [hosted:Node/g0: { status.nodeInfo.kubeletVersion: v1.32.3 }, 3s]
  blame: [NodePool/clusters/pool]
  holds: [hosted:Node/g0: { Ready: False }, 1h]
  spares: [*rolling, hosted:Node/g0: null, 1h]
- rule: guest-nodes-left-alone
  fails: [HostedCluster/clusters/guest: { history: "4.19.5 Partial, 4.18.0 Completed" }, hosted:Node/g0: null, 3s]
  blame: [NodePool/clusters/pool]

- rule: node-pool-takes-release
  start: [*plane, NodePool/clusters/pool: { spec.release.image: "r/ocp:4.19.5" }]
  fails: [10m]
  blame: [NodePool/clusters/pool]
  holds: [1m, NodePool/clusters/pool: { UpdatingVersion: unknown }, 1h, *arrived]
- rule: node-pool-takes-release # A capture.
  given: [*plane, NodePool/clusters/pool: { spec.release.image: "r/ocp:4.19.5" }, NodePool/clusters/pool: { UpdatingVersion: False }]
  fails: []
  blame: [NodePool/clusters/pool]

- rule: node-pool-request-accepted
  start: [NodePool/clusters/pool: { ValidReleaseImage: False ValidationFailed too new }]
  fails: [2m]
  blame: [NodePool/clusters/pool]
  holds: [30s, NodePool/clusters/pool: { ValidReleaseImage: True }, 1h]

- rule: node-pool-progresses
  start: [*rolling, hosted:Node/g0: *taken]
  fails: [hosted:Node/g0: { mco.state: Degraded }, 45m]
  blame: [Node/g0, NodePool/clusters/pool]
  holds: [40m, hosted:Node/g0: { status.nodeInfo.bootID: second }, 40m, *arrived]

- rule: node-pool-fills
  start:
    - NodePool/clusters/pool: { status.replicas: 1, Ready: False ScalingUp Scaling up MachineSet to 2 replicas (actual 1) }
    - Machine.cluster.x-k8s.io/clusters-guest/two:
        { metadata.annotations: { hypershift.openshift.io/nodePool: clusters/pool }, spec.infrastructureRef.name: two }
    - AgentMachine/clusters-guest/two: { AgentReserved: False NoSuitableAgents }
    - BareMetalHost/hosts/spare: &provisioning { status: { provisioning: { state: provisioning }, operationHistory: { provision: { start: $now } } } }
    - BareMetalHost/hosts/used: { status.provisioning.state: provisioned }
    - BareMetalHost/openshift-machine-api/own: *provisioning
  fails: [55m, BareMetalHost/hosts/just-released: *provisioning, 5m]
  blame: [BareMetalHost/hosts/spare]
  says: NoSuitableAgents
  holds: [40m, NodePool/clusters/pool: { status.replicas: 2 }, 1h]

- rule: node-pool-skew-supported
  fails: [NodePool/clusters/pool: { SupportedVersionSkew: False UnsupportedSkew four behind }, 2m]
  blame: [NodePool/clusters/pool]
  holds: [1h]

- rule: hosted-cluster-available
  start: [HostedCluster/clusters/guest: { Available: False KASLoadBalancerNotReachable }]
  fails: [15m]
  blame: [HostedCluster/clusters/guest]
  holds: [5m, HostedCluster/clusters/guest: { Available: True }, 1h]

- rule: hosted-cluster-not-degraded
  start:
    - HostedCluster/clusters/guest: { Degraded: True UnavailableReplicas }
    - Deployment/clusters-guest/oauth: { spec.replicas: 2, status.availableReplicas: 1 }
  fails: [45m]
  blame: [Deployment/clusters-guest/oauth]
  holds: [10m, HostedCluster/clusters/guest: { Degraded: False }, 1h]

- rule: hosted-version-not-failing
  start:
    - HostedCluster/clusters/guest: { ClusterVersionSucceeding: False X Cluster operator network is degraded }
    - hosted:ClusterOperator/network: { Degraded: True }
  fails: [20m]
  blame: [ClusterOperator/network]
  holds: [1m, HostedCluster/clusters/guest: { ClusterVersionSucceeding: True }, 1h]
  spares: [NodePool/clusters/pool: { status.replicas: 1 }, 1h]

- rule: hosted-request-accepted
  start: [HostedCluster/clusters/guest: { Progressing: False Blocked cluster version is not upgradeable }]
  fails: [2m]
  blame: [HostedCluster/clusters/guest]
  holds: [30s, HostedCluster/clusters/guest: { Progressing: True }, 1h]

- rule: hosted-update-starts
  start: [HostedCluster/clusters/guest: { Progressing: True }]
  fails: [75m]
  blame: [HostedCluster/clusters/guest]
  holds: [20m, HostedCluster/clusters/guest: { Progressing: False }, 2h]

- rule: machine-leaves
  start:
    - Machine.cluster.x-k8s.io/clusters-guest/one: { metadata.deletionTimestamp: $now, status.phase: Deleting }
    - hosted:Node/g0: { spec.unschedulable: true }
    - hosted:Pod/shop/app: { metadata.labels: { app: shop }, spec.nodeName: g0, status.phase: Running, Ready: True }
    - hosted:PodDisruptionBudget/shop/app: { spec.selector.matchLabels: { app: shop }, status.disruptionsAllowed: 0 }
  fails: [60m]
  blame: [PodDisruptionBudget/shop/app, Node/g0]
  holds: [10m, Machine.cluster.x-k8s.io/clusters-guest/one: null, 2h]

- rule: host-finishes
  start: [BareMetalHost/hosts/spare: *provisioning]
  fails: [60m]
  blame: [BareMetalHost/hosts/spare]
  holds: [10m, BareMetalHost/hosts/spare: { status.provisioning.state: provisioned }, BareMetalHost/openshift-machine-api/own: *provisioning, 2h]
- rule: host-finishes # A capture is timed by the operation's start.
  given: [BareMetalHost/hosts/spare: *provisioning, 2h]
  fails: []
  blame: [BareMetalHost/hosts/spare]

- rule: host-has-no-error
  start: [BareMetalHost/hosts/spare: { status: { errorType: power management error, errorMessage: no answer } }]
  fails: [10m]
  blame: [BareMetalHost/hosts/spare]
  holds: [1m, BareMetalHost/hosts/spare: { status.errorType: "" }, 1h]

- rule: node-pool-not-ahead # From a GA release to a nightly.
  given: [NodePool/clusters/pool: { status.version: 4.18.5 }, HostedCluster/clusters/guest: { history: 4.18.5 Completed }]
  holds: [HostedCluster/clusters/guest: { history: "4.18.0-0.nightly-2025-07-01-000000 Completed, 4.18.5 Completed" }]

- rule: node-pool-max-unavailable # The new node is not labelled yet.
  given: [NodePool/clusters/pool: { spec.management.upgradeType: Replace }]
  holds: [*rolling, hosted:Node/g2: { Ready: True }, hosted:Node/g0: { spec.unschedulable: true }, 1m]

- rule: hosted-request-accepted # A pause reads as Blocked.
  holds: [HostedCluster/clusters/guest: { ReconciliationActive: False ReconciliationPaused, Progressing: False Blocked it is paused }, 1h]
- rule: hosted-request-accepted # Only the gate's own reason says that it is the last update's.
  start: [HostedCluster/clusters/guest: { Progressing: False Blocked cluster version is not upgradeable }]
  holds: [HostedCluster/clusters/guest: { ClusterVersionUpgradeable: False UpdateInProgress }, 10m]
  fails: [HostedCluster/clusters/guest: { ClusterVersionUpgradeable: False AdminAckRequired }, 2m]
  blame: [HostedCluster/clusters/guest]

- rule: node-pool-request-accepted # The cluster and its pool are given a new minor together.
  start:
    - HostedCluster/clusters/guest: { spec.release.image: "r/ocp@sha256:1", Progressing: True }
    - NodePool/clusters/pool:
        spec.release.image: "r/ocp:4.19.5"
        ValidReleaseImage: 'False ValidationFailed the latest version supported is: "4.18.0". Attempting to use: "4.19.5"'
    - 10m
  holds:
    - HostedCluster/clusters/guest: { history: "4.19.5 Partial, 4.18.0 Completed", Progressing: False }
    - 30m
    - *plane
    - NodePool/clusters/pool: { ValidReleaseImage: True }
  fails: [HostedCluster/clusters/guest: { history: "4.18.9 Partial, 4.18.0 Completed", Progressing: False }, 2m]
  blame: [NodePool/clusters/pool]
- rule: node-pool-request-accepted # A new config, and no new release, fails on a node.
  fails:
    - hosted:Node/g1: { mco.state: Degraded, mco.reason: a file differs }
    - NodePool/clusters/pool: { UpdatingConfig: False InplaceUpgradeFailed g1 is degraded }
    - 2m
  blame: [Node/g1, NodePool/clusters/pool]
  says: a file differs

- rule: node-pool-valid
  start: [NodePool/clusters/pool: { ValidMachineConfig: False ValidationFailed no such ConfigMap }]
  fails: [10m]
  blame: [NodePool/clusters/pool]
  says: no such ConfigMap
  holds: [5m, NodePool/clusters/pool: { ValidMachineConfig: True }, 1h]
- rule: node-pool-valid # A failed payload has an empty status.
  fails: [NodePool/clusters/pool: { ValidGeneratedPayload: " InvalidConfig bad ignition" }, 10m]
  blame: [NodePool/clusters/pool]
  holds: [NodePool/clusters/pool: { ValidGeneratedPayload: False NotFound no token yet }, 1h]
  spares: [NodePool/clusters/pool: { ValidArchPlatform: False X arm64 is not supported for platform None }, 1h]

- rule: node-pool-machines-current
  given: [NodePool/clusters/pool: { spec.management.upgradeType: Replace }]
  start: [Machine.cluster.x-k8s.io/clusters-guest/one: { spec.version: 4.18.2 }]
  fails: [45m]
  blame: [NodePool/clusters/pool]
  holds: [20m, Machine.cluster.x-k8s.io/clusters-guest/one: null, 1h]
- rule: node-pool-machines-current # An in-place update leaves the Machines as they were.
  spares: [Machine.cluster.x-k8s.io/clusters-guest/one: { spec.version: 4.17.0 }, 2h]

- rule: node-pool-nodes-current
  given: [NodePool/clusters/pool: { metadata.annotations: { hypershift.openshift.io/nodePoolCurrentConfigVersion: a } }]
  fails: [hosted:Node/g0: { mco.currentConfig: b }, 11m]
  blame: [NodePool/clusters/pool]
  holds: [hosted:Node/g0: { mco.currentConfig: a }, 1h]
  spares: [*rolling, hosted:Node/g0: { mco.currentConfig: b }, 1h]

- rule: node-pool-progresses # It waits for somebody to delete its Machines.
  given: [NodePool/clusters/pool: { spec.management: { upgradeType: Replace, replace: { strategy: OnDelete } } }]
  spares: [*rolling, 5h]
- rule: node-pool-progresses # An autoscaled pool's new host is installed, and no node joins.
  given: [NodePool/clusters/pool: { spec: { replicas: null, autoScaling: { min: 2, max: 3 }, management: { upgradeType: Replace } } }]
  fails:
    - *rolling
    - Agent/hosts/third: { status.debugInfo.state: added-to-existing-cluster }
    - AgentMachine/clusters-guest/new: { Installed: True, status.agentRef: { namespace: hosts, name: third } }
    - Machine.cluster.x-k8s.io/clusters-guest/new:
        metadata.annotations: { hypershift.openshift.io/nodePool: clusters/pool }
        spec.infrastructureRef.name: new
        InfrastructureReady: True
        NodeHealthy: Unknown InspectionFailed waiting for its node
    - 46m
  blame: [Machine/clusters-guest/new]
  says: waiting for its node

- rule: node-pool-fills # Its nodes are joined by hand, and never counted.
  spares: [NodePool/clusters/pool: { spec.platform: { type: IBMCloud, ibmcloud: { providerType: UPI } }, status.replicas: 0 }, 2h]
