- rule: strict-operator-available
  start: [&updating { ClusterVersion/version: { history: "4.19.5 Partial, 4.18.0 Completed" } }, 1m]
  fails: [ClusterOperator/etcd: { Available: False NoQuorum }]
  blame: [ClusterOperator/etcd]
  severity: error
  holds: [ClusterOperator/etcd: { Progressing: True }]
- rule: strict-operator-available
  start: [*updating, 1m]
  fails: [&excused { ClusterOperator/ingress: { Available: False IngressUnavailable } }]
  blame: [ClusterOperator/ingress]
  severity: warning
- rule: strict-operator-available # An exception holds only in an upgrade.
  fails: [1m, *excused]
  blame: [ClusterOperator/ingress]
  severity: error
- rule: strict-operator-not-degraded
  start: [*updating, 1m]
  fails: [ClusterOperator/dns: { Degraded: True Other }]
  blame: [ClusterOperator/dns]
  severity: error
  holds: [hosted:Node/g1: null, hosted:ClusterOperator/network: { Degraded: True }]
- rule: strict-exceptions-are-brief
  start: [*updating, 1m, *excused]
  fails: [10m]
  blame: [ClusterOperator/ingress]
  spares: [9m, ClusterOperator/ingress: { Available: True }, 1h]
  holds: [1m, ClusterOperator/ingress: { Available: True IngressUnavailable }]
- rule: strict-operator-progresses
  start: [*updating, 1m, ClusterVersion/version: { Progressing: "True Working waiting on dns, etcd" }]
  fails: [3m]
  blame: [ClusterOperator/etcd]
  holds: [ClusterOperator/etcd: { Progressing: True }, 1m, ClusterOperator/etcd: { Progressing: False }, 10m]
- rule: strict-operators-rest-for-reboots
  start: [*updating, ClusterOperator/network: { Progressing: True }, ClusterOperator/machine-config: { Progressing: True }]
  fails: [ClusterOperator/etcd: { Progressing: True }]
  blame: [ClusterOperator/etcd]
  holds: [ClusterOperator/network: { Progressing: True Still }]
- rule: strict-upgrade-duration
  given: [Infrastructure/cluster: { status.platformStatus.type: AWS }]
  start: [*updating, 84m]
  fails: [2m]
  blame: [ClusterVersion/version]
  holds: [ClusterVersion/version: { history: "4.19.5 Completed, 4.18.0 Completed" }, 3h]

- rule: strict-node-goes-down-once
  start: [*updating, &down { Node/w0: { Ready: False } }, 2m, &up { Node/w0: { Ready: True } }]
  fails: [*down]
  blame: [Node/w0]
  holds: [ClusterVersion/version: { history: "4.20.0 Partial, 4.19.5 Completed, 4.18.0 Completed" }, *down, 2m, *up]
- rule: strict-node-available
  start: [Node/w0: { NetworkUnavailable: True }]
  fails: [1m]
  blame: [Node/w0]
  holds: [30s, Node/w0: { NetworkUnavailable: False }, 1h]
- rule: strict-os-update-staged
  start: [1m, Event/default/a: &os { reason: OSUpdateStarted, involvedObject: { kind: Node, name: w0 }, lastTimestamp: $now }]
  fails: [11m, &staged { Event/default/b: { <<: *os, reason: OSUpdateStaged } }]
  blame: [Node/w0]
  severity: error
  holds: [4m, *staged]
- rule: strict-containers-start
  fails: [Pod/openshift-net/agent-a: { status.containerStatuses: [{ name: main, state: { waiting: { reason: ErrImagePull } } }] }]
  blame: [Pod/openshift-net/agent-a]
  holds: [Pod/openshift-net/agent-a: { status.containerStatuses: [{ name: main, state: { waiting: { reason: ContainerCreating } } }] }]
- rule: strict-pods-never-return-to-pending
  given: [Pod/openshift-net/web: { status.phase: Running }]
  fails: [Pod/openshift-net/web: { status.phase: Pending }]
  blame: [Pod/openshift-net/web]
  holds: [Pod/openshift-net/agent-a: { status.phase: Pending }, Pod/openshift-net/web: { status.phase: Succeeded }]
- rule: strict-pods-get-their-grace
  fails: [Pod/openshift-net/agent-a: &cut { metadata: { deletionTimestamp: $now, deletionGracePeriodSeconds: 0 } }]
  blame: [Pod/openshift-net/agent-a]
  # The kubelet does so once the containers have ended.
  holds: [Pod/openshift-net/agent-a: { metadata: { deletionTimestamp: $now, deletionGracePeriodSeconds: 30 } }, Pod/openshift-net/agent-a: *cut]
- rule: strict-generations
  fails: [DaemonSet/openshift-net/agent: { metadata.generation: 51 }]
  blame: [DaemonSet/openshift-net/agent]
  holds: [DaemonSet/openshift-net/agent: { metadata.generation: 50 }]
- rule: strict-etcd-keeps-up
  start: [repeat: { times: 100, beat: &slow { event: { log: { cluster: hub, source: etcd, line: "apply request took too long" } } } }]
  fails: [1s, *slow]
  blame: [Log/etcd]
  holds: [10m, *slow]
- rule: strict-etcd-network-keeps-up
  start: [repeat: { times: 101, beat: { event: { log: { cluster: hub, source: etcd, line: "dropped (overloaded network)" } } } }]
  fails: [1s]
  blame: [Log/etcd]
  holds: [10m]
- rule: strict-etcd-disk-keeps-up
  start: [event: { logRead: { cluster: hub, source: etcd } }]
  fails: [event: { log: { cluster: hub, source: etcd, line: slow fdatasync } }]
  blame: [Log/etcd]
  holds: [*slow]

- rule: strict-events-do-not-repeat
  start:
    - 1m
    - Event/openshift-net/a: &event
        { reason: FailedMount, message: no volume, count: 20, firstTimestamp: $now, lastTimestamp: $now,
          involvedObject: { apiVersion: v1, kind: Pod, namespace: openshift-net, name: agent-a } }
  fails: [Event/openshift-net/a: { count: 21 }]
  blame: [Pod/openshift-net/agent-a]
  holds: [Event/openshift-net/b: { <<: *event, count: 90, reason: Unhealthy, message: Readiness probe failed }]
- rule: strict-few-back-offs
  start: [1m, Event/openshift-net/a: { <<: *event, reason: BackOff, message: Back-off restarting failed container, count: 10 }]
  fails: [Event/openshift-net/a: { count: 11 }]
  blame: [Pod/openshift-net/agent-a]
  holds: []
- rule: strict-graceful-terminations
  fails: [1m, Event/openshift-net/a: { <<: *event, reason: GracefulTerminationTimeout }]
  blame: [Pod/openshift-net/agent-a]
  severity: error
  holds: [Event/openshift-net/a: { <<: *event, reason: TerminationGracefulTerminationFinished }]
- rule: strict-no-alerts
  start: [&read { event: { kind: { cluster: hub, kind: Alert, access: unordered } } }, 1m]
  fails: [Alert/1/TargetDown: &alert { state: firing, labels.namespace: kube-system, annotations: {}, summary: it is down, activeAt: $now }]
  blame: [Alert/TargetDown]
  severity: error
  holds: [Alert/1/AlertmanagerReceiversNotConfigured: { <<: *alert, activeAt: "2025-06-01T00:00:00Z" }]
- rule: strict-alerts-are-brief
  start: [*read, Alert/1/etcdMembersDown: *alert]
  fails: [10m]
  blame: [Alert/etcdMembersDown]
  holds: [9m, Alert/1/etcdMembersDown: null, 1h]
- rule: strict-watchdog-fires
  given: [*read, Alert/1/Watchdog: *alert]
  start: [Alert/1/Watchdog: null]
  fails: [6m]
  blame: [Alert/Watchdog]
  holds: [1m, Alert/1/Watchdog: *alert, 1h]

- rule: strict-control-plane-restarts
  start: [1m]
  fails:
    - Pod/clusters-guest/kube-apiserver-1: &restarted
        metadata.labels: { hypershift.openshift.io/hosted-control-plane: clusters-guest }
        status.containerStatuses: [{ name: main, restartCount: 1 }]
  blame: [Pod/clusters-guest/kube-apiserver-1]
  holds:
    - Pod/clusters-guest/dns-operator-1: *restarted
    - Pod/clusters-guest/scheduler-1:
        { <<: *restarted, status.containerStatuses: [{ name: main, restartCount: 1, lastState: { terminated: { message: leader election lost } } }] }
- rule: strict-control-plane-generations
  given: [Deployment/clusters-guest/etcd: { metadata: { generation: 30, labels: { hypershift.openshift.io/managed-by: control-plane-operator } } }]
  fails: [Deployment/clusters-guest/etcd: { metadata.generation: 41 }]
  blame: [Deployment/clusters-guest/etcd]
  holds: [Deployment/clusters-guest/etcd: { metadata.generation: 33 }]
- rule: strict-components-rolled-out
  start: [ControlPlaneComponent/clusters-guest/etcd: { RolloutComplete: False }]
  fails: [31m]
  blame: [ControlPlaneComponent/clusters-guest/etcd]
  holds: [1h, ControlPlaneComponent/clusters-guest/etcd: { RolloutComplete: True }]
- rule: strict-operator-upgrade-rolls-no-pool
  given: [Deployment/hypershift/operator: { spec.template.image: old }]
  start: [Deployment/hypershift/operator: { spec.template.image: new }]
  fails: [NodePool/clusters/pool: { UpdatingConfig: True }]
  blame: [NodePool/clusters/pool]
  holds: [NodePool/clusters/pool: { spec.config: [name: mine], UpdatingConfig: True }]
- rule: strict-hosted-cluster-conditions
  start: [1m, HostedCluster/clusters/guest: { EtcdAvailable: False }]
  fails: [11m]
  blame: [HostedCluster/clusters/guest]
  holds: [1h, HostedCluster/clusters/guest: { EtcdAvailable: True }]
- rule: strict-node-pool-conditions
  start: [1m, NodePool/clusters/pool: { AllNodesHealthy: False }]
  fails: [11m]
  blame: [NodePool/clusters/pool]
  holds: [1h, NodePool/clusters/pool: { AllNodesHealthy: True }]
- rule: strict-feature-gates-follow
  given: [FeatureGate.config.openshift.io/cluster: { status.featureGates: [version: 4.18.0] }]
  start: [ClusterVersion/version: { history: "4.19.5 Completed, 4.18.0 Completed" }]
  fails: [5m]
  blame: [FeatureGate/cluster]
  holds: [FeatureGate.config.openshift.io/cluster: { status.featureGates: [version: 4.19.5, version: 4.18.0] }, 1h]
