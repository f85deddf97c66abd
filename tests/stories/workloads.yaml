- rule: disruption-budget
  start:
    - event:
        backend: &backend
          cluster: hub
          name: web
          target: http://web.example
          interval: 1s
          budget: 2s
          new: &up { requests: 9, failed: 0, outages: 0, downSeconds: 0, longestSeconds: 0, down: false, error: "" }
          reused: *up
  fails: [event: { backend: { <<: *backend, reused: { <<: *up, failed: 3, downSeconds: 2.5, error: refused } } }]
  blame: [Backend/web]
  says: "http://web.example: refused"
  holds: [event: { backend: { <<: *backend, new: &spent { <<: *up, failed: 2, downSeconds: 2 }, reused: *spent } }]

- rule: node-drains # One that uplevel does itself.
  given: &plain
    - &no-openshift { ClusterVersion/version: null }
    - &pod
      Pod/kube-system/dns-a:
        metadata.labels: &dns { app: dns }
        spec.nodeName: w0
        status: { phase: Running, containerStatuses: [{ name: main, ready: true, restartCount: 0 }] }
        Ready: True
    - Deployment/kube-system/dns: &calm
        spec: { replicas: 2, selector: { matchLabels: *dns } }
        status: { replicas: 2, updatedReplicas: 2, availableReplicas: 2 }
    - StatefulSet/kube-system/dns: *calm
  start:
    - PodDisruptionBudget/kube-system/dns:
        spec.selector.matchLabels: *dns
        status: { disruptionsAllowed: 0, currentHealthy: 1, desiredHealthy: 1, expectedPods: 1 }
    - Node/w0: { metadata.annotations.uplevel/draining: "true", spec.unschedulable: true }
    - event: { request: { step: 0, action: drain, object: Node/w0, generation: 0, release: null, allow: [], patch: null } }
  fails: [45m]
  blame: [PodDisruptionBudget/kube-system/dns, Node/w0]
  holds: [40m, Node/w0: { metadata.annotations.uplevel/draining: "" }, 1h]

- rule: deployment-progresses
  driven: true
  given: *plain
  start:
    - &crash
      Pod/kube-system/dns-a:
        status.containerStatuses: [{ name: main, ready: false, restartCount: 4, state: { waiting: { reason: CrashLoopBackOff } } }]
        Ready: False
    - Deployment/kube-system/dns: { status.availableReplicas: 0 }
    - 14m
  fails: [1m]
  blame: [Pod/kube-system/dns-a]
  holds: [Deployment/kube-system/dns: { status.availableReplicas: 1 }, 14m, Deployment/kube-system/dns: *calm, 1h]
- rule: deployment-progresses # The old pods serve on, and the new ones never come up.
  driven: true
  given: *plain
  start: [*crash]
  fails: [Deployment/kube-system/dns: { status: { replicas: 3, updatedReplicas: 1 } }, 15m]
  blame: [Pod/kube-system/dns-a]
  spares: [Deployment/kube-system/dns: { spec.paused: true, status.updatedReplicas: 0 }, 1h]
- rule: deployment-progresses # It was down for hours before anybody looked.
  given:
    - *no-openshift
    - *pod
    - Deployment/kube-system/dns: { <<: *calm, status.availableReplicas: 0, Available: False }
    - *crash
    - 3h
  fails: []
  blame: [Pod/kube-system/dns-a]
- rule: deployment-progresses # Its conditions are old, and it lost a pod only just now.
  given:
    - *no-openshift
    - *pod
    - Deployment/kube-system/dns: { <<: *calm, Available: True, status.updatedReplicas: 1 }
    - 3h
  spares: [1m]
- rule: deployment-progresses # A cluster of one node, with no room for a second replica.
  given: [*no-openshift, Deployment/kube-system/dns: { <<: *calm, status.availableReplicas: 1, Available: True }]
  spares: [3h]
- rule: deployment-progresses # On OpenShift, its operator answers for it.
  driven: true
  spares: [Deployment/kube-system/dns: { <<: *calm, status.availableReplicas: 0 }, 1h]

- rule: daemon-set-progresses
  driven: true
  given: *plain
  start: [DaemonSet/openshift-net/agent: { status.updatedNumberScheduled: 1 }, 14m]
  fails: [1m]
  blame: [DaemonSet/openshift-net/agent]
  holds: [DaemonSet/openshift-net/agent: { status.updatedNumberScheduled: 3 }, 1h]
  spares: [DaemonSet/openshift-net/agent: { spec.updateStrategy.type: OnDelete }, 1h]

- rule: stateful-set-progresses
  driven: true
  given: *plain
  start: [StatefulSet/kube-system/dns: { status.updatedReplicas: 1 }, 14m]
  fails: [1m]
  blame: [StatefulSet/kube-system/dns]
  holds: [StatefulSet/kube-system/dns: { spec.updateStrategy.rollingUpdate.partition: 1 }, 1h]
