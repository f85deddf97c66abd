- rule: pools-before-level
  start:
    - &begin { ClusterVersion/version: { history: "4.19.5 Partial, 4.18.0 Completed" } }
    - 1h
    - &rolling { MachineConfigPool/master: { spec.configuration.name: m-new, Updated: False, Updating: True } }
    - 30m
  fails:
    - &complete { ClusterVersion/version: { history: "4.19.5 Completed, 4.18.0 Completed" } }
    - &rolled { MachineConfigPool/master: { status.configuration.name: m-new, Updated: True, Updating: False } }
  blame: [MachineConfigPool/master]
  holds: # Workers finish later, and a later MachineConfig rolls the masters again.
    - &workers { MachineConfigPool/worker: { spec.configuration.name: w-new, status.updatedMachineCount: 0, Updated: False, Updating: True } }
    - *rolled
    - *complete
    - MachineConfigPool/master: { spec.configuration.name: m-later, Updated: False, Updating: True }
- rule: pools-before-level # Not started: it reads Updated, on the old release's config.
  fails: [*begin, 1h, *complete]
  blame: [MachineConfigPool/master]
- rule: pools-before-level # A capture with no MachineConfigs, of a pool that was late.
  given: [MachineConfig/m-old: null, *begin, 1h, *rolling, 1m, *complete, 5m]
  fails: []
  blame: [MachineConfigPool/master]
- rule: pools-before-level # The same, of one that never started.
  given: [MachineConfig/m-old: null, *begin, 1h, *complete]
  fails: []
  blame: [MachineConfigPool/master]
- rule: pools-before-level # The same, of one that a later MachineConfig rolls.
  given: [MachineConfig/m-new: null, *begin, 1h, *rolling, 1m, *rolled, *complete, 1h, *rolling]
  spares: []

- rule: max-unavailable
  start: [Node/w0: &taken { mco.desiredConfig: w-new, spec.unschedulable: true }]
  fails: [Node/w1: *taken]
  blame: [MachineConfigPool/worker]
  holds: [Node/w1: { spec.unschedulable: true, Ready: False }, Node/m0: *taken]
  spares: [MachineConfigPool/worker: { spec.maxUnavailable: 100% }, Node/w1: *taken]
- rule: max-unavailable # A custom pool's nodes carry the worker label too.
  holds:
    - MachineConfigPool/infra: { spec.nodeSelector.matchLabels: { infra: "" } }
    - Node/w0: { <<: *taken, metadata.labels.infra: "" }
    - Node/w1: *taken

- rule: pool-progresses
  start: [*workers, Node/w0: *taken]
  fails: [60m]
  blame: [Node/w0, MachineConfigPool/worker]
  holds:
    - 50m
    - MachineConfigPool/worker: { status.updatedMachineCount: 1 }
    - 50m
    - MachineConfigPool/worker: { status.configuration.name: w-new, Updating: False }
- rule: pool-progresses # A node was merely cordoned.
  spares: [MachineConfigPool/worker: { Updating: True }, 5h]

- rule: pool-not-degraded
  start:
    - Node/w1: { mco.state: Degraded, mco.reason: disk is full }
    - MachineConfigPool/worker: { Degraded: True }
  fails: [10m]
  blame: [Node/w1, MachineConfigPool/worker]
  says: disk is full
  holds: [5m, MachineConfigPool/worker: { Degraded: False }, 1h]

- rule: pool-takes-release
  start:
    - &asked { event: { request: { step: 0, action: upgrade, object: ClusterVersion/version, generation: 2, allow: [], patch: {} } } }
    - *begin
    - &paused { MachineConfigPool/worker: { spec.paused: true, Updated: False } }
  fails: [*complete]
  blame: [MachineConfigPool/worker]
  holds: [MachineConfigPool/worker: { spec.paused: false }, *complete]
  spares:
    - event: { request: { step: 0, action: patch, object: MachineConfigPool/worker, generation: 2, allow: [], patch: { spec: { paused: true } } } }
    - *complete

- rule: pool-not-paused
  fails: [*paused]
  blame: [MachineConfigPool/worker]
  holds: [MachineConfigPool/worker: { spec.paused: true }]

- rule: kubelet-skew
  fails: [Node/w0: { status.nodeInfo.kubeletVersion: v1.32.3 }]
  blame: [Node/w0]
  holds: [event: { server: { cluster: hub, version: v1.34.3 } }]
- rule: kubelet-skew
  fails: [Node/w0: { status.nodeInfo.kubeletVersion: v1.27.0 }]
  blame: [Node/w0]

- rule: node-ready
  start: [Node/m0: { Ready: Unknown NodeStatusUnknown Kubelet stopped posting node status. }]
  fails: [30m]
  blame: [Node/m0]
  holds: [20m, Node/m0: { Ready: True }, 1h]

- rule: node-stays-ready
  fails: [Node/w0: { Ready: False }]
  blame: [Node/w0]
  holds: [Node/w1: { x: 1 }, Node/w0: *taken, Node/w0: { Ready: False }]

- rule: node-has-disk
  fails: [Node/w0: { DiskPressure: True }]
  blame: [Node/w0]
  holds: [Node/w0: { DiskPressure: False }]

- rule: node-drains
  start:
    - *asked
    - Pod/shop/app: { metadata.labels: { app: shop }, spec.nodeName: w0, status.phase: Running, Ready: True }
    - PodDisruptionBudget/shop/app: { spec.selector.matchLabels: { app: shop }, status.disruptionsAllowed: 0 }
    - PodDisruptionBudget/shop/other: { spec.selector.matchLabels: { app: other }, status.disruptionsAllowed: 0 }
    - &draining { Node/w0: { <<: *taken, mco.desiredDrain: drain-w-new } }
  fails: [45m]
  blame: [PodDisruptionBudget/shop/app, Node/w0]
  holds: &drained [30m, Node/w0: { mco.lastAppliedDrain: drain-w-new }, 1h]

- rule: node-drains-in-time
  start: [*draining]
  fails: [45m]
  blame: [Node/w0]
  holds: *drained

- rule: node-updated
  start: [Node/w0: { mco.desiredConfig: w-new }]
  fails: [Node/w0: { mco.currentConfig: w-new }, 2m]
  blame: [Node/w0]
  holds: [Node/w0: { mco.currentConfig: w-new, status.nodeInfo.kubeletVersion: v1.32.3 }, 1h]
  spares: [Node/w0: { mco.currentConfig: w-new, status.nodeInfo.osImage: Red Hat Enterprise Linux 8.10 }, 1h]

- rule: node-uncordoned
  start: [Node/w0: *taken, Node/w0: { mco.currentConfig: w-new }]
  fails: [5m]
  blame: [Node/w0]
  holds: [Node/w0: { spec.unschedulable: false }, 1h, Node/w0: { spec.unschedulable: true }, Node/w1: { spec.unschedulable: true }, 1h]
- rule: node-uncordoned # A capture, in which the cordon dates from the update.
  given:
    - *begin
    - 1m
    - Node/w0: &cordoned { spec: { unschedulable: true, taints: [{ key: node.kubernetes.io/unschedulable, timeAdded: $now }] } }
    - 1h
    - *complete
  fails: []
  blame: [Node/w0]
- rule: node-uncordoned # One in which it is an administrator's, from later.
  given: [*begin, 1h, *complete, 1h, Node/w0: *cordoned, 1h]
  spares: [1h]

- rule: node-survives-update
  start: [Node/w0: { <<: *taken, Ready: False }]
  fails: [10m, Node/w0: null]
  blame: [Node/w0]
  holds: [1m, Node/w0: null]

- rule: pool-nodes-alike
  start: [Node/w0: { status.nodeInfo.osImage: CoreOS 418.2025-02 }]
  fails: [Node/w1: { status.nodeInfo.osImage: CoreOS 418.2025-01 }, 10m]
  blame: [Node/w1]
  holds: [Node/w1: { status.nodeInfo.osImage: CoreOS 418.2025-02 }, 1h]

- rule: max-unavailable # A master stays the master pool's, whatever other label it has.
  holds:
    - MachineConfigPool/infra: { spec.nodeSelector.matchLabels: { infra: "" } }
    - Node/w0: { <<: *taken, metadata.labels.infra: "" }
    - Node/m0: { <<: *taken, metadata.labels.infra: "" }

- rule: max-unavailable # The limit is raised, and lowered again while the nodes are down.
  spares:
    - &raised { MachineConfigPool/worker: { spec.maxUnavailable: 2, status.observedGeneration: 2 } }
    - Node/w0: *taken
    - Node/w1: *taken
    - &lowered { MachineConfigPool/worker: { spec.maxUnavailable: 1, status.observedGeneration: 3 } }
- rule: max-unavailable # Only the OS image changes.
  fails: [Node/w0: &imaging { mco.currentImage: a, mco.desiredImage: b, spec.unschedulable: true }, Node/w1: *imaging]
  blame: [MachineConfigPool/worker]

- rule: max-unavailable-when-taken
  start: [*raised, *lowered, Node/w0: *taken]
  fails: [Node/w1: *taken]
  blame: [MachineConfigPool/worker]
  holds: [MachineConfigPool/worker: { spec.maxUnavailable: 2, status.observedGeneration: 4 }, Node/w1: *taken]
- rule: max-unavailable-when-taken # The controller has yet to see that the limit was lowered.
  spares: [*raised, Node/w0: *taken, MachineConfigPool/worker: { spec.maxUnavailable: 1 }, Node/w1: *taken]

- rule: pool-not-degraded # The pool's OS image cannot be built.
  start: [MachineConfigPool/worker: { Updating: True x waiting for the build, ImageBuildDegraded: True BuildFailed the build ended badly }]
  fails: [10m]
  blame: [MachineConfigPool/worker]
  says: the build ended badly
  holds: [5m, MachineConfigPool/worker: { ImageBuildDegraded: False Building }, 1h]

- rule: pool-progresses # A node that is short of disk keeps the pool from starting.
  given: [Node/w1: { DiskPressure: True KubeletHasDiskPressure }]
  fails: [*workers, 60m]
  blame: [Node/w1, MachineConfigPool/worker]
  says: DiskPressure=True
- rule: pool-progresses # Only the OS image changes.
  fails: [MachineConfigPool/worker: { Updating: True }, Node/w0: *imaging, 60m]
  blame: [Node/w0, MachineConfigPool/worker]
- rule: pool-progresses # The arbiter waits for the masters.
  given:
    - Node/a0: { metadata.labels: { arbiter: "" }, Ready: True }
    - MachineConfigPool/arbiter:
        spec: { nodeSelector: { matchLabels: { arbiter: "" } }, configuration: { name: a-old } }
        status: { configuration: { name: a-old }, machineCount: 1, updatedMachineCount: 0 }
  start:
    - MachineConfigPool/master: { Updating: True }
    - MachineConfigPool/arbiter: { spec.configuration.name: a-new, Updating: True }
  spares: [2h]
  fails: [MachineConfigPool/master: { Updating: False }, 60m]
  blame: [MachineConfigPool/arbiter]

- rule: node-uncordoned # Only the OS image changes.
  start: [Node/w0: *imaging, 1h]
  fails: [Node/w0: { mco.currentImage: b }, 5m]
  blame: [Node/w0]
  holds: [Node/w0: { mco.currentImage: b }, 1m, Node/w0: { spec.unschedulable: false }, 1h]
