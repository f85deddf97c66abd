- rule: update-progresses
  start: [&begin { ClusterVersion/version: { history: "4.19.5 Partial, 4.18.0 Completed", Progressing: "True X waiting on network" } }]
  fails:
    - ClusterOperator/etcd: { version: 4.19.5 }
    - 20m
    - ClusterVersion/version: { Progressing: True X 70 of 668 done }
    - ClusterVersion/version: { Progressing: "True X 647 of 668 done, waiting on network" }
    - 10m
  blame: [ClusterOperator/network]
  holds:
    - 25m
    - ClusterOperator/etcd: { version: 4.19.5 }
    - 25m
    - DaemonSet/openshift-net/agent: { spec.new: true, status: { observedGeneration: 2, updatedNumberScheduled: 1 } }
    - 25m
    - DaemonSet/openshift-net/agent: { status.updatedNumberScheduled: 2 }
    - 25m
    - ClusterOperator/network: { version: 4.19.5 }
    - MachineConfigPool/master: { spec.configuration.name: m-new, Updating: True }
    - 25m
    - Node/m0: { mco.lastAppliedDrain: drain-m-new }
    - 25m
    - &complete { ClusterVersion/version: { history: "4.19.5 Completed, 4.18.0 Completed", Progressing: False } }
  spares: # A new target starts the count afresh.
    - ClusterOperator/etcd: { version: 4.19.5 }
    - 25m
    - ClusterVersion/version: { history: "4.19.6 Partial, 4.19.5 Partial, 4.18.0 Completed" }
    - 25m

- rule: install-progresses
  given: &installing
    - ClusterVersion/version: { history: 4.18.0 Partial, Available: False, Progressing: True }
    - ClusterOperator/network: { version: "", Available: False }
    - ClusterOperator/etcd: { Available: False }
    - ClusterOperator/etcd: { Available: True }
  fails: [61m]
  blame: [ClusterOperator/network]
  holds:
    - 50m
    - &network-up { ClusterOperator/network: { version: 4.18.0, Available: True } }
    - 50m
    - &installed { ClusterVersion/version: { history: 4.18.0 Completed, Available: True, Progressing: False } }

- rule: version-not-failing
  start: [ClusterVersion/version: { Failing: True ClusterOperatorDegraded Cluster operator etcd is degraded }]
  fails: [ClusterOperator/etcd: { Degraded: True }, 20m]
  blame: [ClusterOperator/etcd]
  holds: [ClusterOperator/etcd: { Degraded: True }, 15s, ClusterVersion/version: { Failing: False }, 1h]
- rule: version-not-failing
  given: *installing
  spares: [ClusterVersion/version: { Failing: True ClusterOperatorsNotAvailable }, 1h]
- rule: version-not-failing # The condition has outlived its cause.
  spares: [ClusterVersion/version: { Failing: True ClusterOperatorDegraded Cluster operator etcd is degraded }, 1h]

- rule: version-not-slow
  start: [*begin]
  fails: [ClusterVersion/version: { Failing: Unknown SlowClusterOperator waiting on network over 30 minutes }, 1m]
  blame: [ClusterOperator/network]
  holds: [1h]

- rule: request-accepted
  start: [ClusterVersion/version: { ReleaseAccepted: False RetrievePayload cannot be verified }]
  fails: [1m]
  blame: [ClusterVersion/version]
  says: RetrievePayload
  holds: [1s, ClusterVersion/version: { ReleaseAccepted: True }, 1h]
  spares: [ClusterVersion/version: { ReleaseAccepted: False PreconditionChecks because of "UpdateInProgress" }, 4m]
- rule: request-accepted
  fails: [ClusterVersion/version: { Invalid: True InvalidClusterVersion not an available update }, 1m]
  blame: [ClusterVersion/version]
- rule: request-accepted # Before 4.10, a refusal is a history entry that fails.
  fails: [ClusterVersion/version: { history: " Partial, 4.18.0 Completed", Failing: True ImageVerificationFailed unsigned }, 1m]
  blame: [ClusterVersion/version]

- rule: generation-observed
  start: [ClusterVersion/version: { spec.channel: fast }]
  fails: [15m]
  blame: [ClusterVersion/version]
  holds: [4m, ClusterVersion/version: { status.observedGeneration: 2 }, 1h]

- rule: history-consistent
  start: [*begin]
  fails: [ClusterVersion/version: { status.desired.image: "r/ocp:other" }]
  blame: [ClusterVersion/version]
  holds: [ClusterVersion/version: { history: "4.19.6 Completed, 4.19.5 Partial, 4.18.0 Completed" }]

- rule: history-kept
  fails: [ClusterVersion/version: { history: 4.19.5 Partial }]
  blame: [ClusterVersion/version]
  holds: [*begin, *complete]

- rule: operators-before-level
  start: [*begin, ClusterOperator/etcd: { version: 4.19.5 }]
  fails: [*complete]
  blame: [ClusterVersion/version]
  holds: [ClusterOperator/network: { version: 4.19.5 }, *complete]
  spares: [ClusterVersion/version: { spec.overrides: [{ kind: ClusterOperator, name: network, unmanaged: true }] }, *complete]
- rule: operators-before-level
  given: *installing
  fails: [*installed]
  blame: [ClusterVersion/version]
  holds: [*network-up, *installed]

- rule: install-ends-in-one-step
  given: *installing
  fails: [ClusterVersion/version: { Available: True }, 30s, *installed]
  blame: [ClusterVersion/version]
  holds: [*installed]
- rule: install-ends-in-one-step # In old timestamps it is no finding.
  given: [*begin]
  spares: [*complete]

- rule: install-completes-first
  given: *installing
  fails: [ClusterVersion/version: { history: "4.19.5 Partial, 4.18.0 Partial" }]
  blame: [ClusterVersion/version]
  holds: [*installed, *begin]

- rule: overrides-close-the-gate
  start:
    - &override
      ClusterVersion/version:
        { spec.overrides: [{ kind: Deployment, namespace: ns, name: op, unmanaged: true }], status.observedGeneration: 2 }
  fails: [15m]
  blame: [ClusterVersion/version]
  holds: [ClusterVersion/version: { Upgradeable: "False MultipleReasons ClusterVersionOverridesSet,UpdateInProgress" }, 1h]

- rule: unmanaged-left-alone
  given: [Deployment/ns/op: { spec.template: old }]
  start: [*override, *begin]
  fails: [Deployment/ns/op: { spec.template: new }]
  blame: [ClusterVersion/version]
  holds: [Deployment/ns/op: { status.replicas: 1 }]

- rule: install-stays-initializing
  start:
    - event: { log: { cluster: hub, source: cluster-version-operator, line: "Running sync 4.9.0 (force=false) on generation 1 in state Initializing at attempt 3" } }
    - &detected { event: { log: { cluster: hub, source: cluster-version-operator, line: "Detected overrides change" } } }
  fails:
    - event: { log: { cluster: hub, source: cluster-version-operator, line: "Running sync 4.9.0 (force=false) on generation 2 in state Updating at attempt 0" } }
  blame: [ClusterVersion/version]
  holds:
    - &sync { event: { log: { cluster: hub, source: cluster-version-operator, line: "apply: 4.9.0 on generation 2 in state Initializing at attempt 0" } } }

- rule: overrides-detected-once
  start: [*detected, *detected, *sync]
  fails: [*detected, *sync, *detected, *sync, *detected, *sync, *detected, *sync, *detected, *sync]
  blame: [ClusterVersion/version]
  holds: [*sync, *sync, *sync, *sync, *sync, *sync, *sync, *sync]

- rule: install-observes-generation
  given: &early [ClusterVersion/version: { history: 4.18.0 Partial }]
  start: &cleared [ClusterVersion/version: { spec.overrides: [] }]
  fails: [19m]
  blame: [ClusterVersion/version]
  holds: [5m, ClusterVersion/version: { status.observedGeneration: 2 }, 1h]
- rule: generation-observed # A healthy install that took 19 minutes to observe the installer's last change.
  given: *early
  start: *cleared
  holds: [19m, ClusterVersion/version: { status.observedGeneration: 2 }, 2m, ClusterVersion/version: { history: 4.18.0 Completed }, 1h]

- rule: request-accepted # The newest releases have another name for the last update's gate.
  spares: [ClusterVersion/version: { ReleaseAccepted: False PreconditionChecks because of "ClusterVersionUpdating" }, 4m]
- rule: request-accepted # The run asks for what had been refused before it began.
  driven: true
  given: [ClusterVersion/version: { ReleaseAccepted: False RetrievePayload cannot be verified }]
  fails: [event: { request: { step: 0, action: upgrade, object: ClusterVersion/version, generation: 1, allow: [], patch: {} } }, ClusterVersion/version: {}, 1m]
  blame: [ClusterVersion/version]
  holds: [1h]

- rule: no-risk-accepted
  fails:
    - ClusterVersion/version:
        status.history:
          - { version: 4.18.7, image: "r/ocp:4.18.7", state: Partial, startedTime: $now, acceptedRisks: routes may be lost }
          - { version: 4.18.0, image: "r/ocp:4.18.0", state: Completed, startedTime: $now, completionTime: $now }
  blame: [ClusterVersion/version]
  holds: [*begin]
  spares:
    - ClusterVersion/version:
        status.history: [{ version: 4.18.7, image: "r/ocp:4.18.7", state: Partial, startedTime: $now, acceptedRisks: failed because of "NoChannel" }]

- rule: update-progresses # The arbiter's drain and reboot count as a master's do.
  given:
    - Node/a0: { metadata.labels: { node-role.kubernetes.io/arbiter: "" }, mco.currentConfig: a-old, Ready: True }
    - MachineConfigPool/arbiter: { spec.configuration.name: a-new, Updating: True }
  holds: [*begin, 25m, Node/a0: { mco.lastAppliedDrain: drain-a-new }, 25m, Node/a0: { mco.currentConfig: a-new }, 25m, *complete]
