# The walk, on kinds that uplevel has never heard of and along the built-in links.
- rule: object-works # Down through what it owns, to what that names.
  start:
    - Vault/shop/keys: { Ready: False Sealed }
    - Store/shop/orders: &owned
        metadata.ownerReferences: [{ kind: App, name: shop }]
        Ready: False Waiting for vault keys
    - App/shop/shop: { Ready: False Broken }
  fails: [15m]
  blame: [Vault/shop/keys]
  says: "Store/shop/orders: Ready=False (Waiting): for vault keys"

- rule: object-works # What it owns fell ill long after it did, and so only suffers.
  start:
    - Store/shop/orders: { <<: *owned, Ready: True }
    - 1m
    - App/shop/shop: { Ready: False Broken }
    - 30m
  fails: [Store/shop/orders: { Ready: False Starved }, 1m]
  blame: [App/shop/shop]

- rule: object-works # Only an Event names the cause, which is absent.
  start:
    - App/shop/shop: { Ready: False }
    - Event/shop/shop.1: &event
        type: Warning
        reason: Broken
        message: secret "licence" not found
        involvedObject: { kind: App, namespace: shop, name: shop }
        series: { count: 7, lastObservedTime: $now }
  fails: [15m]
  blame: [Secret/shop/licence]
  says: 'Event Broken (7 times): secret "licence" not found'

- rule: object-works # That Event is of an earlier trouble.
  start: [Event/shop/shop.1: *event, 1h, App/shop/shop: { Ready: False }]
  fails: [15m]
  blame: [App/shop/shop]

- rule: object-works # Two wait for each other, and the first to fail is blamed.
  start:
    - Store/shop/orders: { Ready: False X waits for app shop }
    - 1m
    - App/shop/shop: { Ready: False X waits for store orders }
  fails: [15m]
  blame: [Store/shop/orders]
  says: this is a loop

- rule: node-ready # A webhook stops the network's pods, which its own pod needs.
  start:
    - Node/w0: { Ready: False KubeletNotReady NetworkPluginNotReady }
    - DaemonSet/kube-system/cilium: { spec.selector.matchLabels: { app: net }, status.desiredNumberScheduled: 1 }
    - MutatingWebhookConfiguration.admissionregistration.k8s.io/policy:
        webhooks: [{ name: policy.example.com, clientConfig: { service: { namespace: policy, name: policy } } }]
    - Service/policy/policy: { spec.selector: { app: policy } }
    - Pod/policy/policy-1:
        { metadata.labels: { app: policy }, status.phase: Pending, PodScheduled: False Unschedulable 1 node(s) had the taint not-ready }
    - 29m
    - Event/kube-system/cilium.1:
        type: Warning
        reason: FailedCreate
        message: failed calling webhook "policy.example.com"
        involvedObject: { kind: DaemonSet, namespace: kube-system, name: cilium }
        lastTimestamp: $now
  fails: [1m]
  blame: [MutatingWebhookConfiguration/policy]
  says: this is a loop, since it waits in turn for Node/w0

- rule: pod-works # It cannot be placed, because the only node that it fits did not come back.
  start:
    - Node/m0: { spec.unschedulable: true, Ready: Unknown }
    - Pod/shop/lone: { status.phase: Pending, PodScheduled: False Unschedulable 1 node(s) were unschedulable }
  fails: [15m]
  blame: [Node/m0]

- rule: pod-works # Its claim, and the claim's class.
  start:
    - StorageClass.storage.k8s.io/fast: {}
    - PersistentVolumeClaim/shop/data: { spec.storageClassName: slow, status.phase: Pending }
    - Pod/shop/lone:
        { spec.volumes: [persistentVolumeClaim: { claimName: data }], status.phase: Pending, PodScheduled: False Unschedulable }
  fails: [15m]
  blame: [StorageClass/slow, PersistentVolumeClaim/shop/data]

- rule: operator-not-degraded # It names nothing, and the network's pod began to crash just before.
  start:
    - Pod/openshift-ovn-kubernetes/ovnkube-node-a:
        status:
          phase: Running
          startTime: $now
          containerStatuses: [{ name: main, ready: false, restartCount: 9, state: { waiting: { reason: CrashLoopBackOff } } }]
    - 8m
    - ClusterOperator/console: { Degraded: True X context deadline exceeded }
  fails: [20m]
  blame: [Pod/openshift-ovn-kubernetes/ovnkube-node-a]

- rule: request-accepted # The pod that fetches the release.
  start:
    - Pod/openshift-cluster-version/version-4.19.5-abc:
        status: { phase: Pending, initContainerStatuses: [{ name: a, state: { waiting: { reason: ImagePullBackOff } } }] }
    - ClusterVersion/version: { ReleaseAccepted: False RetrievePayload Unable to download and prepare the update }
  fails: [1m]
  blame: [Pod/openshift-cluster-version/version-4.19.5-abc]
