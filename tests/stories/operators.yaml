- rule: operator-available
  start: [ClusterOperator/etcd: { Available: False NoQuorum }]
  fails: [20m]
  blame: [ClusterOperator/etcd]
  holds: [10m, ClusterOperator/etcd: { Available: True }, 1h]
  warns: true

- rule: operator-not-degraded
  start: [ClusterOperator/etcd: { Degraded: True Unhealthy }]
  fails: [20m]
  blame: [ClusterOperator/etcd]
  holds: [10m, ClusterOperator/etcd: { Degraded: False }, 1h]
  warns: true
- rule: operator-not-degraded # As while a node reboots.
  holds: [ClusterOperator/etcd: { Degraded: True }, 4m, ClusterOperator/etcd: { Degraded: False }, 1h]
- rule: operator-not-degraded # The guest has been scaled to one node.
  spares: [hosted:Node/g1: null, hosted:ClusterOperator/network: { Degraded: True }, 1h]

- rule: operator-at-target
  start:
    - ClusterOperator/etcd: { version: 4.19.5 }
    - ClusterVersion/version: { history: "4.19.5 Completed, 4.18.0 Completed" }
  fails: [10m]
  blame: [ClusterOperator/network]
  holds: [ClusterOperator/network: { version: 4.19.5 }, 1h]

- rule: operator-settles
  start:
    - event: { stepStart: { step: 0, name: up, action: upgrade, cluster: hub, object: ClusterVersion/version, allow: [], expectsRefusal: false } }
    - ClusterOperator/network: { Progressing: True Deploying }
  fails: [20m]
  blame: [ClusterOperator/network]
  holds: [5m, ClusterOperator/network: { Progressing: False }, 1h]
  spares: [MachineConfigPool/worker: { Updating: True }, 3h]

- rule: operator-steady
  start: [&on { ClusterOperator/etcd: { Degraded: True } }, &off { ClusterOperator/etcd: { Degraded: False } }, *on, *off, *on, *off]
  fails: [*on, *off, *on, *off, *on, *off]
  blame: [ClusterOperator/etcd]
  holds: [20m, *on, *off, *on, *off, *on, *off]
  spares: [Node/m0: { spec.unschedulable: true }, *on, *off, *on, *off, *on, *off]

- rule: no-crash-loops
  start:
    - Pod/openshift-net/agent-a: &crashing
        Ready: False
        status.phase: Running
        status.containerStatuses:
          - { name: main, ready: false, restartCount: 5, state: { waiting: { reason: CrashLoopBackOff } }, lastState: { terminated: { exitCode: 1 } } }
  fails:
    - 10m
    - Pod/openshift-net/agent-a: # It runs for a moment between back-offs.
        status.containerStatuses: [{ name: main, ready: false, restartCount: 6, state: { running: {} }, lastState: { terminated: { exitCode: 1 } } }]
    - 5m
  blame: [Pod/openshift-net/agent-a]
  holds: [5m, Pod/openshift-net/agent-a: { status.containerStatuses: [{ name: main, ready: true, restartCount: 6 }] }, 1h]
- rule: no-crash-loops
  spares: [Pod/shop/app: *crashing, Pod/openshift-marketplace/catalog: *crashing, 1h]

- rule: no-lasting-crash-loops # It has no readiness probe, and so is Ready at each start.
  given: [Pod/openshift-net/agent-a: { status.startTime: $now }, 48h]
  start:
    - Pod/openshift-net/agent-a:
        status.containerStatuses:
          - { name: main, ready: true, restartCount: 500, state: { running: {} }, lastState: { terminated: { exitCode: 1, finishedAt: $now } } }
  fails: [5m]
  blame: [Pod/openshift-net/agent-a]
  holds: [1h]
- rule: no-lasting-crash-loops # An old pod that restarts with its node each day, and has just crashed once more.
  given: [Pod/openshift-net/agent-a: { status.startTime: $now }, 4000h]
  holds:
    - Pod/openshift-net/agent-a:
        status.containerStatuses: [{ name: main, ready: false, restartCount: 180, state: { waiting: { reason: CrashLoopBackOff } } }]

- rule: few-restarts
  fails: [Pod/openshift-net/agent-a: *crashing]
  blame: [Pod/openshift-net/agent-a]
- rule: few-restarts # Those were before the run.
  given: [Pod/openshift-net/agent-a: *crashing]
  holds: [1h]

- rule: crashes-do-not-recur
  start:
    - &down { Pod/openshift-net/agent-a: *crashing }
    - &up { Pod/openshift-net/agent-a: { status.containerStatuses: [{ name: main, ready: true, restartCount: 5 }] } }
  fails: [*down, *up, *down, *up, *down, *up, *down, *up, *down, *up, *down, *up, *down]
  blame: [Pod/openshift-net/agent-a]
  holds: [*down, *up, *down, *up, 1h]
