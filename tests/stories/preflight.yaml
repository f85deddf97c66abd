# What preflight finds, on top of world.yaml. harness/src/stories/driving.rs reads these.
- about: a healthy cluster
  ask: &minor { of: ClusterVersion/version, to: 4.19.5, due: [] }
  finds: []

- about: a forced image of unknown version, behind a closed gate
  given: [&closed { ClusterVersion/version: { Upgradeable: False KubeletMinorVersionUnsupported } }]
  ask: &unknown { of: ClusterVersion/version, image: "r/ocp@sha256:1", force: true }
  finds: [skipped-minor Warns ClusterVersion/version, gates Blocks ClusterVersion/version]
  says: say which it is with --to
- about: the same with every gate open
  ask: *unknown
  finds: [skipped-minor Warns ClusterVersion/version]
- about: the same unforced, which the cluster checks for itself
  given: [*closed]
  ask: { <<: *unknown, force: false }
  finds: [gates Warns ClusterVersion/version]

- about: an administrator's gate that is due and not yet shown
  ask: { <<: *minor, due: [ack-4.18-apis] }
  finds: [gates Blocks ConfigMap/managed/gates]
- about: the same before a z-stream
  ask: &z-stream { of: ClusterVersion/version, to: 4.18.9, due: [ack-4.18-apis] }
  finds: []
- about: an operator's gate that is not yet shown
  given: [ClusterOperator/etcd: { Upgradeable: False NoBackup }]
  ask: *minor
  finds: [gates BlocksForNow ClusterOperator/etcd]
- about: the last update's gate, by its newer name
  given: [ClusterVersion/version: { Upgradeable: False ClusterVersionUpdating }]
  ask: *minor
  finds: []
- about: two gates that will open, listed with no reasons
  given: [&listed { ClusterVersion/version: { Upgradeable: "False MultipleReasons for multiple reasons:\n* An update is already in progress.\n* APIs go." } }]
  ask: { <<: *minor, cleared: [APIs go.] }
  finds: []
- about: the same where one will not
  given: [*listed]
  ask: *minor
  finds: [gates Blocks ClusterVersion/version]

- about: a forced downgrade by a minor, even to the previous release
  given: [ClusterVersion/version: { history: "4.19.5 Completed, 4.18.0 Completed" }]
  ask: { of: ClusterVersion/version, to: 4.18.0, force: true }
  finds: [downgrade Blocks ClusterVersion/version]
- about: a rollback to the previous z-stream
  given: [&twice { ClusterVersion/version: { history: "4.18.7 Completed, 4.18.3 Completed, 4.18.0 Completed" } }]
  ask: { of: ClusterVersion/version, to: 4.18.3 }
  finds: []
- about: a rollback to the one before that
  given: [*twice]
  ask: &back { of: ClusterVersion/version, to: 4.18.0 }
  finds: [downgrade Blocks ClusterVersion/version]
  says: it can go back only to 4.18.3
- about: a step that tests whether the cluster refuses that
  given: [*twice]
  ask: { <<: *back, expectsRefusal: true }
  finds: []
- about: a nightly of the same minor, which sorts lower
  given: [*twice]
  ask: { of: ClusterVersion/version, to: 4.18.0-0.nightly-2025-07-01-000000, force: true }
  finds: []
- about: an earlier nightly
  given: [ClusterVersion/version: { history: 4.18.0-0.nightly-2025-08-01-000000 Completed }]
  ask: { of: ClusterVersion/version, to: 4.18.0-0.nightly-2025-07-01-000000, force: true }
  finds: [downgrade Blocks ClusterVersion/version]

- about: somebody else's request that is still downloading
  given: [&pending { ClusterVersion/version: { spec.desiredUpdate: { version: 4.18.2, image: "r/ocp:4.18.2" } } }]
  ask: *z-stream
  finds: [update-running Blocks ClusterVersion/version]
- about: one that names only a version
  given: [ClusterVersion/version: { spec.desiredUpdate.version: 4.18.2 }]
  ask: *z-stream
  finds: [update-running Blocks ClusterVersion/version]
- about: one for the same release
  given: [*pending]
  ask: { of: ClusterVersion/version, to: 4.18.2 }
  finds: []
- about: the run's own
  given: [*pending]
  ask: { <<: *z-stream, own: true }
  finds: []
- about: one that was carried out long ago
  given: [ClusterVersion/version: { spec.desiredUpdate: { version: 4.18.0, image: "r/ocp:4.18.0" } }]
  ask: *z-stream
  finds: []

- about: a release that is not recommended
  given:
    - ClusterVersion/version:
        status.conditionalUpdates:
          - release: { version: 4.18.9, image: "r/ocp@sha256:9" }
            conditions: [{ type: Recommended, status: "False", reason: LostRoutes, message: routes may be lost }]
  ask: { of: ClusterVersion/version, image: "r/ocp@sha256:9" }
  finds: [not-recommended Warns ClusterVersion/version]
  says: "does not recommend 4.18.9: routes may be lost (LostRoutes)"
- about: an image that the cluster lists as another version
  given: [ClusterVersion/version: { status.availableUpdates: [{ version: 4.18.2, image: "r/ocp@sha256:2" }] }]
  ask: { of: ClusterVersion/version, to: 4.18.3, image: "r/ocp@sha256:2" }
  finds: [version-mismatch Blocks ClusterVersion/version]
- about: an unforced tag
  given: [&signed { ClusterVersion/version: { status.history: [{ version: 4.18.0, image: "r/ocp@sha256:0", state: Completed }] } }]
  ask: *z-stream
  finds: [unforced-tag Blocks ClusterVersion/version]
- about: a forced one
  given: [*signed]
  ask: { <<: *z-stream, force: true }
  finds: []

- about: a cluster that is Failing
  given: [ClusterVersion/version: { Failing: True UpdatePayloadResourceInvalid }]
  ask: *minor
  finds: [failing BlocksForNow ClusterVersion/version]
- about: one that is Failing for an operator, which is reported once
  given: [ClusterVersion/version: { Failing: True ClusterOperatorDegraded }, ClusterOperator/etcd: { Degraded: True }]
  ask: *minor
  finds: [unhealthy-operators BlocksForNow ClusterOperator/etcd]
- about: a pool whose image cannot be built
  given: [MachineConfigPool/worker: { ImageBuildDegraded: True BuildFailed }]
  ask: *minor
  finds: [degraded-pools BlocksForNow MachineConfigPool/worker]
- about: a cordoned node
  given: [&cordoned { Node/w1: { spec.unschedulable: true } }]
  ask: *minor
  finds: [unavailable-nodes BlocksForNow Node/w1]
- about: a node that is short of disk
  given: [Node/m0: { DiskPressure: True }]
  ask: *minor
  finds: [unavailable-nodes BlocksForNow Node/m0]
- about: a cordoned node in a pool that has room for it
  given: [*cordoned, MachineConfigPool/worker: { spec.maxUnavailable: 100% }]
  ask: *minor
  finds: [unavailable-nodes Warns Node/w1]
- about: a node that is taking a new config
  given: [*cordoned, Node/w1: { mco.desiredConfig: w-new }]
  ask: *minor
  finds: []

- about: a healthy hosted cluster whose status holds the digest of its tag
  given: [HostedCluster/clusters/guest: { status.version.desired.image: "r/ocp@sha256:0" }]
  ask: &hosted { of: HostedCluster/clusters/guest, to: 4.19.5 }
  finds: []
- about: somebody else's request that the control plane is rolling out
  given: [HostedCluster/clusters/guest: { spec.release.image: "r/ocp:4.18.2", Progressing: True }]
  ask: *hosted
  finds: [update-running Blocks HostedCluster/clusters/guest]
- about: a z-stream whose image is tagged two minors on
  ask: { <<: *hosted, to: 4.18.5, image: "r/ocp:4.20.0-multi", force: true }
  finds: [version-mismatch Blocks HostedCluster/clusters/guest]
- about: a hosted downgrade
  ask: { <<: *hosted, to: 4.17.3, force: true }
  finds: [downgrade Blocks HostedCluster/clusters/guest]

- about: a healthy node pool
  ask: &pool { of: NodePool/clusters/pool, to: 4.19.5 }
  finds: []
- about: a pool whose config is missing
  given: [NodePool/clusters/pool: { ValidMachineConfig: False ValidationFailed no such ConfigMap }]
  ask: *pool
  finds: [degraded-pools BlocksForNow NodePool/clusters/pool]
- about: a pool that waits for its Machines to be deleted
  given: [NodePool/clusters/pool: { spec.management: { upgradeType: Replace, replace: { strategy: OnDelete } } }]
  ask: *pool
  finds: [on-delete Warns NodePool/clusters/pool]
- about: a pool that the suite paused and then asked for a release
  given: [NodePool/clusters/pool: { ReconciliationActive: False, UpdatingVersion: True }]
  ask: { <<: *pool, own: true }
  finds: []
- about: a pool's downgrade to a release that its control plane never ran
  given: [NodePool/clusters/pool: { status.version: 4.18.7 }]
  ask: { <<: *pool, to: 4.18.3 }
  finds: [downgrade Blocks NodePool/clusters/pool]
- about: a pool whose own release has left the registry
  given: [NodePool/clusters/pool: { ValidReleaseImage: False }]
  ask: *pool
  finds: []
- about: a pool that refuses somebody else's request
  given: [NodePool/clusters/pool: { spec.release.image: "r/ocp:4.20.0", ValidReleaseImage: False }]
  ask: *pool
  finds: [update-running Blocks NodePool/clusters/pool]

- about: a hosted release that the operator does not know
  ask: { <<: *hosted, supported: [4.18.0, 4.17.0] }
  finds: [unsupported-version Blocks HostedCluster/clusters/guest]
- about: a pool that would surge onto a host that is not there
  given: [&surging { NodePool/clusters/pool: { spec.platform.type: Agent, spec.management.upgradeType: Replace } }]
  ask: *pool
  finds: [spare-hosts BlocksForNow NodePool/clusters/pool]
- about: one that has such a host
  given: [*surging, Agent/hosts/idle: { spec.approved: true, Connected: True, Validated: True, Bound: False Unbound }]
  ask: *pool
  finds: []

- about: a budget that allows no eviction
  given: &budget
    - Pod/openshift-shop/ledger: { metadata.labels.app: ledger, spec.nodeName: w0, status.phase: Running, Ready: True }
    - PodDisruptionBudget/openshift-shop/ledger: { spec.selector.matchLabels.app: ledger, status.disruptionsAllowed: 0 }
  ask: *minor
  finds: [budgets BlocksForNow PodDisruptionBudget/openshift-shop/ledger]
- about: one whose pod is on a paused pool
  given: &paused
    - Pod/openshift-shop/ledger: &ledger { metadata.labels.app: ledger, spec.nodeName: w0, status.phase: Running, Ready: False }
    - PodDisruptionBudget/openshift-shop/ledger: &none { spec.selector.matchLabels.app: ledger, status.disruptionsAllowed: 0 }
    - MachineConfigPool/worker: { spec.paused: true }
  ask: *minor
  finds: [paused-pools Blocks MachineConfigPool/worker, budgets Warns PodDisruptionBudget/openshift-shop/ledger]
- about: the same, asked ahead
  given: *paused
  ask: &ahead { <<: *minor, command: true }
  finds: [paused-pools Blocks MachineConfigPool/worker, budgets BlocksForNow PodDisruptionBudget/openshift-shop/ledger]
  says: once its pool is unpaused
- about: one that lets its unready pod go
  given: [Pod/openshift-shop/ledger: *ledger, PodDisruptionBudget/openshift-shop/ledger: { <<: *none, spec.unhealthyPodEvictionPolicy: AlwaysAllow }]
  ask: *ahead
  finds: []

- about: a critical alert
  given: [Alert/1/Full: &alert { state: firing, labels.severity: critical, annotations: {}, summary: full }]
  ask: *ahead
  finds: [firing-alerts Blocks Alert/Full]
- about: the same before a step
  given: [Alert/1/Full: *alert]
  ask: *minor
  finds: [firing-alerts Warns Alert/Full]
- about: one that is pending, and one that is a warning
  given: [Alert/1/Full: { <<: *alert, state: pending }, Alert/1/Slow: { <<: *alert, labels.severity: warning }]
  ask: *ahead
  finds: []

- about: a call to an API that the release removes
  given:
    - DeprecatedAPI.uplevel/flows: &call
        { source: metric, api: flow/v1beta3, resource: flows, removedIn: "1.32", onlyVersion: false, watched: false, sinceRunBegan: false }
    - DeprecatedAPI.uplevel/field: { <<: *call, source: managedFields, by: shop-operator }
  ask: *ahead
  finds: [removed-apis Fails DeprecatedAPI/flows]
  says: it was written to by shop-operator
- about: the same before a z-stream
  given: [DeprecatedAPI.uplevel/flows: *call]
  ask: { <<: *z-stream, command: true }
  finds: [deprecated-apis Warns DeprecatedAPI/flows]
- about: the same before a step, as by a chart that has been replaced since
  given: [DeprecatedAPI.uplevel/flows: { <<: *call, sinceRunBegan: true }]
  ask: *minor
  finds: [removed-apis Warns DeprecatedAPI/flows]
- about: an operator that the run started, and that still watches it
  given: [DeprecatedAPI.uplevel/flows: { <<: *call, sinceRunBegan: true, watched: true }]
  ask: *minor
  finds: [removed-apis Fails DeprecatedAPI/flows]
- about: an API with no successor, which the garbage collector watches
  given: [DeprecatedAPI.uplevel/flows: { <<: *call, onlyVersion: true, watched: true }]
  ask: *ahead
  finds: [removed-apis Warns DeprecatedAPI/flows]
- about: OpenShift's count, which knows the caller
  given:
    - DeprecatedAPI.uplevel/flows: *call
    - APIRequestCount.apiserver.openshift.io/flows:
        status: &count { removedInRelease: "1.32", requestCount: 7, last24h: [{}, byNode: [byUser: [{ username: deployer, userAgent: argocd }]]] }
  ask: *ahead
  finds: [removed-apis Fails APIRequestCount/flows]
  says: from deployer (argocd)
- about: one of the garbage collector alone
  given:
    - APIRequestCount.apiserver.openshift.io/flows:
        status: { <<: *count, last24h: [byNode: [byUser: [{ username: "system:serviceaccount:kube-system:generic-garbage-collector" }]]] }
  ask: *ahead
  finds: []

- about: a webhook that is down, and would refuse every pod
  given:
    - &all-pods
      ValidatingWebhookConfiguration.admissionregistration.k8s.io/policy:
        webhooks:
          - &hook
            name: policy.example.com
            clientConfig: { service: { namespace: policy, name: web } }
            rules: [{ apiGroups: [""], resources: [pods], operations: [CREATE] }]
  ask: *minor
  finds: [webhooks BlocksForNow ValidatingWebhookConfiguration/policy, unsafe-webhooks Warns ValidatingWebhookConfiguration/policy]
- about: the same while it is up
  given:
    - *all-pods
    - Service/policy/web: { spec.selector.app: web }
    - Pod/policy/web: { metadata.labels.app: web, Ready: True }
  ask: *minor
  finds: [unsafe-webhooks Warns ValidatingWebhookConfiguration/policy]
  says: covers pods in kube-system
- about: one that is down, and covers only some namespaces
  given:
    - Namespace/kube-system: {}
    - MutatingWebhookConfiguration.admissionregistration.k8s.io/mesh: { webhooks: [{ <<: *hook, namespaceSelector: { matchLabels: { mesh: "on" } } }] }
  ask: *minor
  finds: [webhooks Warns MutatingWebhookConfiguration/mesh]
- about: one that fails open
  given: [MutatingWebhookConfiguration.admissionregistration.k8s.io/mesh: { webhooks: [{ <<: *hook, failurePolicy: Ignore }] }]
  ask: *ahead
  finds: []

- about: a kubelet and a kube-proxy that would fall too far behind
  given:
    - Node/w0: { status.nodeInfo.kubeletVersion: v1.28.9 }
    - Node/w1: { status.nodeInfo.kubeletVersion: v1.29.9 }
    - DaemonSet/kube-system/kube-proxy: { spec.template.spec.containers: [image: "r/kube-proxy:v1.28.2-eksbuild.1"] }
  ask: &plain { of: Node/*, to: 1.32.3, command: true }
  finds: [version-skew Blocks Node/w0, version-skew Blocks DaemonSet/kube-system/kube-proxy]
- about: an operator that ends at this minor, and its copy
  given:
    - ClusterServiceVersion.operators.coreos.com/a/shop.v1: &csv
        metadata.annotations: { operatorframework.io/properties: '{"properties":[{"type":"olm.package","value":{"version":"9.9"}},{"type":"olm.maxOpenShiftVersion","value":"4.18"}]}' }
    - ClusterServiceVersion.operators.coreos.com/b/shop.v1: { <<: *csv, metadata.labels: { olm.copiedFrom: a } }
  ask: *ahead
  finds: [add-ons Blocks ClusterServiceVersion/a/shop.v1]
- about: the same before a z-stream
  given: [ClusterServiceVersion.operators.coreos.com/a/shop.v1: *csv]
  ask: { <<: *z-stream, command: true }
  finds: []

- about: a workload that a drain would interrupt
  given:
    - Deployment/shop/web: &web { spec.replicas: 2, spec.selector.matchLabels.app: web }
    - Pod/shop/web-1: &replica { metadata.labels.app: web, spec: { nodeName: w0, containers: [readinessProbe: {}] }, status.phase: Running }
    - Pod/shop/web-2: *replica
  ask: *plain
  finds: [interrupted-workloads Warns Deployment/shop/web]
  says: has all its pods on w0, and has no disruption budget
- about: one that is spread, and has a budget
  given:
    - Deployment/shop/web: *web
    - Pod/shop/web-1: *replica
    - Pod/shop/web-2: { <<: *replica, spec.nodeName: w1 }
    - PodDisruptionBudget/shop/web: { spec.selector.matchLabels.app: web, status.disruptionsAllowed: 1 }
  ask: *plain
  finds: []
