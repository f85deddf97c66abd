# None of these operators or workloads is known to uplevel.
- rule: operator-not-degraded # Named in the message.
  start:
    - Pod/openshift-net/agent-b: &crashing
        Ready: False
        status.containerStatuses:
          - { name: proxy, ready: true, restartCount: 0 }
          - name: main
            ready: false
            restartCount: 21
            state: { waiting: { reason: CrashLoopBackOff } }
            lastState: { terminated: { exitCode: 1, message: "starting\nfatal: no route to host" } }
    - ClusterOperator/widgets: { Degraded: True Hung DaemonSet "/openshift-net/agent" rollout is not making progress }
  fails: [20m]
  blame: [Pod/openshift-net/agent-b]
  says: "1/2 ready; container main is CrashLoopBackOff after 21 restarts: fatal: no route to host"

- rule: operator-not-degraded # Only related; and a second cause is kept.
  start:
    - Node/m0: &dead { Ready: Unknown NodeStatusUnknown Kubelet stopped posting node status. }
    - Pod/openshift-net/agent-b: *crashing
    - ClusterOperator/widgets: &vague
        { Degraded: True Vague widgets are degraded, status.relatedObjects: [{ resource: namespaces, name: openshift-net }] }
  fails: [20m]
  blame: [Node/m0, Pod/openshift-net/agent-b]

- rule: operator-not-degraded # A node that is rebooting for its update is a bystander.
  start: [ClusterOperator/widgets: *vague, 19m]
  fails:
    - Node/m0: { mco.desiredConfig: m-new, Ready: False }
    - Pod/openshift-net/agent-a: { Ready: False }
    - 1m
  blame: [ClusterOperator/widgets]

- rule: operator-not-degraded # A crashing workload that is nothing to the operator is not blamed.
  fails: [Pod/openshift-net/agent-b: *crashing, ClusterOperator/widgets: { Degraded: True X the agent is busy }, 20m]
  blame: [ClusterOperator/widgets]

- rule: operator-available # It names nothing, but fell ill with an operator that names a node.
  fails:
    - Node/m0: *dead
    - ClusterOperator/widgets: { Available: False X Missing 1 replica }
    - 2m
    - ClusterOperator/etcd: { Degraded: True X node "m0" not ready }
    - 18m
  blame: [Node/m0]

- rule: operator-available # Hours apart, they are two troubles.
  fails:
    - Node/m0: *dead
    - ClusterOperator/etcd: { Degraded: True X node "m0" not ready }
    - 3h
    - ClusterOperator/widgets: { Available: False X Missing 1 replica }
    - 20m
  blame: [ClusterOperator/widgets]

- rule: update-progresses # In the half of its swing that names nobody, beside a busy bystander.
  fails:
    - ClusterVersion/version: { history: "4.19.5 Partial, 4.18.0 Completed", Progressing: True X 70 of 668 done }
    - ClusterOperator/network: { Progressing: True }
    - Node/m0: *dead
    - ClusterOperator/etcd: { Degraded: True X node "m0" not ready }
    - 30m
  blame: [Node/m0]
