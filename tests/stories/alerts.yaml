- rule: no-new-alerts
  driven: true
  start:
    - &read { event: { kind: { cluster: hub, kind: Alert, access: unordered } } }
    - Alert/1/Old: &alert { state: firing, labels.severity: warning, annotations: {}, summary: it is bad, activeAt: "2025-06-01T00:00:00Z" }
    - 1m
    - &step { event: { stepStart: { step: 0, name: up, action: upgrade, cluster: hub, allow: [], expectsRefusal: false } } }
    - 1m
  fails: [Alert/1/Full: &new { state: firing, labels.severity: critical, annotations: {}, summary: it is bad, activeAt: $now }]
  blame: [Alert/Full]
  severity: error
  holds: [Alert/1/Full: { <<: *new, state: pending }, Alert/1/Note: { <<: *new, labels.severity: info }]
- rule: no-new-alerts # It was pending before the run.
  driven: true
  start: [*read, 1m, *step]
  fails: [Alert/1/Full: { <<: *alert, labels.severity: critical, state: pending }, 5m, Alert/1/Full: { state: firing }]
  blame: [Alert/Full]
  severity: warning
  holds: []
- rule: no-new-alerts # The pod that it names is only the exporter.
  start: [*read, 1m, ClusterOperator/etcd: { Degraded: True NoQuorum }]
  fails: [Alert/1/ClusterOperatorDegraded: { <<: *new, labels: { name: etcd, namespace: openshift-net, pod: agent-a } }]
  blame: [ClusterOperator/etcd]
- rule: no-new-alerts
  start: [*read, 1m]
  fails: [Alert/1/DiskFilling: { <<: *new, labels: { node: w0 } }]
  blame: [Node/w0, Alert/DiskFilling]
- rule: no-new-alerts # The Cluster Version Operator reports itself as the operator `version`.
  start: [*read, 1m]
  fails: [Alert/1/ClusterOperatorDown: { <<: *new, labels: { name: version } }]
  blame: [ClusterVersion/version, Alert/ClusterOperatorDown]
- rule: no-new-alerts # A budget's standing warning matters to an upgrade, and another does not.
  driven: true
  start: [*read, 1m, *step]
  fails: [Alert/1/PodDisruptionBudgetAtLimit: *alert]
  blame: [Alert/PodDisruptionBudgetAtLimit]
  severity: warning
  holds: [Alert/1/Old: *alert]
