# What worked before must work after. Each failure has a healthy look-alike.
- rule: deployment-works
  given: &shop
    - Pod/shop/web-1: &up
        metadata: { labels: &web { app: web }, generateName: web- }
        spec.nodeName: w0
        status: { phase: Running, startTime: $now, containerStatuses: [{ name: main, ready: true, restartCount: 0 }] }
        Ready: True
    - Deployment/shop/web: &whole
        spec: { replicas: 1, selector: { matchLabels: *web }, template: { metadata: { labels: *web } } }
        status: { replicas: 1, updatedReplicas: 1, availableReplicas: 1 }
    - StatefulSet/shop/web: *whole
    - Service/shop/web: { spec.selector: *web }
    - 1h
  start:
    - 1m
    - &crash
      Pod/shop/web-1:
        status.containerStatuses: [{ name: main, ready: false, restartCount: 4, state: { waiting: { reason: CrashLoopBackOff } } }]
        Ready: False
    - &short { Deployment/shop/web: { status.availableReplicas: 0, Available: False } }
  fails: [15m]
  severity: error
  blame: [Pod/shop/web-1]
  # It was away for long, and came back.
  holds: [2h, Deployment/shop/web: { status.availableReplicas: 1 }]
- rule: deployment-works # It was broken before the first step.
  driven: true
  given: [Pod/shop/web-1: *up, Deployment/shop/web: *whole, *crash, *short, 1h]
  fails: [1m]
  severity: warning
  blame: [Pod/shop/web-1]
- rule: deployment-works # By its own times, it broke before the update began.
  given:
    - Pod/shop/web-1: *up
    - Deployment/shop/web: *whole
    - *crash
    - *short
    - 1h
    - &updated { ClusterVersion/version: { history: "4.19.5 Completed, 4.18.0 Completed" } }
    - 1h
  fails: []
  severity: warning
  blame: [Pod/shop/web-1]
- rule: deployment-works # And here after.
  given: [Pod/shop/web-1: *up, Deployment/shop/web: *whole, *updated, 1h, *crash, *short, 1h]
  fails: []
  severity: error
  blame: [Pod/shop/web-1]
- rule: deployment-works # With no update to go by, a tenant's is only a warning.
  given: [Pod/shop/web-1: *up, Deployment/shop/web: *whole, *crash, *short, 1h]
  fails: []
  severity: warning
  blame: [Pod/shop/web-1]
- rule: deployment-works # On plain Kubernetes it is an error.
  given: [ClusterVersion/version: null, Pod/shop/web-1: *up, Deployment/shop/web: *whole, *crash, *short, 1h]
  fails: []
  severity: error
  blame: [Pod/shop/web-1]
- rule: deployment-works # A slow rollout that keeps moving.
  given: *shop
  spares:
    - Deployment/shop/web: { spec.replicas: 9, status: { updatedReplicas: 1, availableReplicas: 8 } }
    - 14m
    - Deployment/shop/web: { status.updatedReplicas: 2 }
    - 14m

- rule: stateful-set-works
  given: *shop
  start: [1m, *crash, StatefulSet/shop/web: { status.availableReplicas: 0 }]
  fails: [15m]
  blame: [Pod/shop/web-1]
  holds: [StatefulSet/shop/web: { spec.replicas: 0 }, 1h]

- rule: daemon-set-works
  start:
    - Pod/openshift-net/agent-b: { Ready: False }
    - DaemonSet/openshift-net/agent: { status.numberAvailable: 2 }
  fails: [15m]
  blame: [Pod/openshift-net/agent-b]
  holds: [1h, DaemonSet/openshift-net/agent: { status.numberAvailable: 3 }]
- rule: daemon-set-works # Its pod has long been unready, because its node is rebooting.
  given:
    - Node/w0: { Ready: False }
    - Pod/openshift-net/agent-b: { Ready: False }
    - DaemonSet/openshift-net/agent: { status.numberAvailable: 2 }
    - 20m
  spares: []

- rule: pods-can-be-created
  start:
    - DaemonSet/openshift-net/agent: { status: { currentNumberScheduled: 2, numberAvailable: 2 } }
    - Event/openshift-net/agent.1:
        type: Warning
        reason: FailedCreate
        message: 'Error creating: pods "agent-" is forbidden: error looking up service account openshift-net/agent: serviceaccount "agent" not found'
        involvedObject: { kind: DaemonSet, namespace: openshift-net, name: agent }
        lastTimestamp: $now
  fails: [15m]
  blame: [ServiceAccount/openshift-net/agent]
  holds: [DaemonSet/openshift-net/agent: { status.currentNumberScheduled: 3 }, 15m]

- rule: pod-works
  start: [Pod/shop/lone: { spec.nodeName: w0, status.phase: Running, Ready: False }]
  fails: [15m]
  blame: [Pod/shop/lone]
  holds: [Pod/shop/lone: { spec.restartPolicy: Never }, 1h]

- rule: no-crash-loops-at-end
  given: *shop
  start:
    - 1m
    - Pod/shop/web-1:
        status.containerStatuses:
          - { name: main, ready: false, restartCount: 6, state: { waiting: { reason: CrashLoopBackOff } }, lastState: { terminated: { exitCode: 1 } } }
        Ready: False
  fails: [1m]
  blame: [Pod/shop/web-1]
  holds:
    - Pod/shop/web-1:
        status.containerStatuses: [{ name: main, ready: true, restartCount: 7, lastState: { terminated: { exitCode: 1 } } }]
        Ready: True
    - 1m

- rule: job-succeeds
  start: [Job.batch/shop/migrate-1: { Failed: True BackoffLimitExceeded }, 1m]
  fails: []
  blame: [Job/shop/migrate-1]
  holds: [Job.batch/shop/migrate-2: { Complete: True }]

- rule: service-keeps-pods
  given: *shop
  fails: [Service/shop/web: { spec.selector: { app: www } }, 15m]
  blame: [Service/shop/web]
  says: selects no pod with app=www
  holds: [Deployment/shop/web: { spec.replicas: 0 }, Pod/shop/web-1: null, 1h]
- rule: service-keeps-pods # A capture shows only that a release was deployed, and that the Endpoints are empty.
  given:
    - Pod/shop/web-1: *up
    - Deployment/shop/web: *whole
    - Service/shop/web: { spec.selector: { app: www }, metadata.annotations: { meta.helm.sh/release-name: web } }
    - Endpoints/shop/web: {}
    - 48h
    - Secret/shop/web.v2: { metadata.labels: { owner: helm, name: web, status: deployed, version: "2" } }
    - 1h
  fails: []
  blame: [Service/shop/web]

- rule: validating-webhook-answers
  given: *shop
  start:
    - ValidatingWebhookConfiguration.admissionregistration.k8s.io/policy: &hook
        webhooks: [{ name: policy.example.com, clientConfig: { service: { namespace: shop, name: web } } }]
    - *crash
  fails: [15m]
  blame: [Pod/shop/web-1, ValidatingWebhookConfiguration/policy]
  holds: [Pod/shop/web-1: *up, 1h]
- rule: mutating-webhook-answers
  given: *shop
  start: [MutatingWebhookConfiguration.admissionregistration.k8s.io/policy: *hook, *crash]
  fails: [15m]
  blame: [Pod/shop/web-1, MutatingWebhookConfiguration/policy]
  holds:
    - MutatingWebhookConfiguration.admissionregistration.k8s.io/policy:
        webhooks: [{ name: policy.example.com, failurePolicy: Ignore, clientConfig: { service: { namespace: shop, name: web } } }]
    - 1h

- rule: claim-stays-bound
  start:
    - StorageClass.storage.k8s.io/zonal: { volumeBindingMode: WaitForFirstConsumer }
    - PersistentVolumeClaim/shop/data: { spec.storageClassName: zonal, status.phase: Pending }
  fails: [PersistentVolumeClaim/shop/data: { metadata.annotations: { volume.kubernetes.io/selected-node: w0 } }, 15m]
  blame: [PersistentVolumeClaim/shop/data]
  holds: [1h]

- rule: object-works
  start: [Widget/shop/a: { Ready: True }, 1m]
  fails: [Widget/shop/a: { Ready: False NoQuorum }, 15m]
  blame: [Widget/shop/a]
  says: Ready=False (NoQuorum)
  holds: [Widget/shop/a: { Ready: False Hibernating }, 1h]

- rule: object-settles
  start: [Widget/shop/a: { Ready: False Upgrading }, 59m]
  fails: [1m]
  blame: [Widget/shop/a]
  holds: [Widget/shop/a: { Ready: True }, 1h]

- rule: deletion-finishes
  start: [Widget/shop/a: { metadata: { deletionTimestamp: $now, finalizers: [example.com/keep] } }, Widget/shop/b: {}]
  fails: [15m]
  blame: [Widget/shop/a]
  says: held by the finalizer example.com/keep
  holds: [1h, Widget/shop/a: null]

- rule: pod-leaves
  given: *shop
  start: [Pod/shop/web-1: { metadata.deletionTimestamp: $now }]
  fails: [1h]
  blame: [Pod/shop/web-1]
  holds: [Node/w0: { Ready: Unknown }, 1h]

- rule: helm-release-deployed
  start:
    - Secret/shop/web.v9: { metadata.labels: { owner: helm, name: web, status: pending-upgrade, version: "9" } }
    - Job.batch/shop/web-migrate: { metadata.annotations: { helm.sh/hook: pre-upgrade }, Failed: True DeadlineExceeded }
  fails: [20m]
  blame: [Job/shop/web-migrate, Secret/shop/web.v9]
  holds: [Secret/shop/web.v10: { metadata.labels: { owner: helm, name: web, status: deployed, version: "10" } }, 1h]

- rule: subscription-advances
  start:
    - InstallPlan.operators.coreos.com/shop/plan: { spec.clusterServiceVersionNames: [shop.v2], status.phase: RequiresApproval }
    - Subscription.operators.coreos.com/shop/shop: { status: { state: UpgradePending, installPlanRef: { name: plan } } }
  fails:
    - &plan { InstallPlan.operators.coreos.com/shop/plan: { spec.clusterServiceVersionNames: [shop.v2], status.phase: Failed } }
    - Subscription.operators.coreos.com/shop/shop: { InstallPlanFailed: True }
    - 20m
  blame: [InstallPlan/shop/plan]
  holds: [3h]

- rule: operator-version-succeeds
  start: [ClusterServiceVersion.operators.coreos.com/shop/shop.v2: { status.phase: Pending }]
  fails: [*plan, 20m]
  blame: [InstallPlan/shop/plan]
  holds: [1h, ClusterServiceVersion.operators.coreos.com/shop/shop.v2: { status.phase: Succeeded }]

- rule: extension-installs
  start: [ClusterExtension.olm.operatorframework.io/shop: { Progressing: True Retrying no bundle fits }]
  fails: [20m]
  blame: [ClusterExtension/shop]
  holds: [ClusterExtension.olm.operatorframework.io/shop: { Progressing: True Succeeded }, 1h]

- rule: machine-joins
  start: [Machine.cluster.x-k8s.io/fleet/new: { status.phase: Provisioned }]
  fails:
    - CertificateSigningRequest.certificates.k8s.io/csr-1: &request
        spec: { username: "system:bootstrap:abc", signerName: kubernetes.io/kube-apiserver-client-kubelet }
    - 30m
  blame: [CertificateSigningRequest/csr-1]
  holds: [29m, &joined { Machine.cluster.x-k8s.io/fleet/new: { status: { phase: Running, nodeRef: { name: far } } } }, 1h]

- rule: machine-provisions
  start:
    - Machine.cluster.x-k8s.io/fleet/new:
        spec.infrastructureRef: { apiGroup: infrastructure.cluster.x-k8s.io, kind: CloudMachine, name: new }
        status.phase: Provisioning
    - CloudMachine.infrastructure.cluster.x-k8s.io/fleet/new: { Ready: False NoCapacity }
  fails: [1h]
  blame: [CloudMachine/fleet/new]
  holds: [59m, *joined, 1h]

- rule: machine-works
  start: [*joined, Machine.cluster.x-k8s.io/fleet/new: { NodeHealthy: False NodeNotFound }]
  fails: [30m]
  blame: [Machine/fleet/new]
  holds: [29m, Machine.cluster.x-k8s.io/fleet/new: { NodeHealthy: True }, 1h]

- rule: machine-api-machine-leaves
  start: [Machine.machine.openshift.io/api/old: { metadata.deletionTimestamp: $now }, Machine.machine.openshift.io/api/new: {}]
  fails: [1h]
  blame: [Machine/api/old]
  holds: [59m, Machine.machine.openshift.io/api/old: null]

- rule: control-plane-healthy
  start:
    - KubeadmControlPlane.controlplane.cluster.x-k8s.io/fleet/cp: { status.initialized: true, EtcdClusterHealthy: Unknown }
  fails: [30m]
  blame: [KubeadmControlPlane/fleet/cp]
  holds: [29m, KubeadmControlPlane.controlplane.cluster.x-k8s.io/fleet/cp: { EtcdClusterHealthy: True }, 1h]

- rule: control-plane-rolls-out
  start:
    - KubeadmControlPlane.controlplane.cluster.x-k8s.io/fleet/cp: { spec.replicas: 2, status: { replicas: 3, updatedReplicas: 1 } }
    - Machine.cluster.x-k8s.io/fleet/new: { metadata.ownerReferences: [{ kind: KubeadmControlPlane, name: cp }], status.phase: Provisioned }
  fails: [1h]
  blame: [Machine/fleet/new]
  holds: [2h, KubeadmControlPlane.controlplane.cluster.x-k8s.io/fleet/cp: { status: { replicas: 2, updatedReplicas: 2 } }]

- rule: machine-deployment-rolls-out
  start:
    - MachineDeployment/fleet/md: { spec: { replicas: 2, selector: { matchLabels: { md: a } } }, status: { replicas: 3, updatedReplicas: 1 } }
    - Machine.cluster.x-k8s.io/fleet/new: { metadata.labels: { md: a }, status.phase: Provisioned }
  fails: [1h]
  blame: [Machine/fleet/new]
  holds: [MachineDeployment/fleet/md: { spec.paused: true }, 2h]

- rule: kubelet-certificate-issued
  start: [CertificateSigningRequest.certificates.k8s.io/csr-1: *request, 1m]
  fails: [14m]
  blame: [CertificateSigningRequest/csr-1]
  holds: [CertificateSigningRequest.certificates.k8s.io/csr-2: { <<: *request, status.certificate: issued }, 1h]

- rule: static-pods-agree
  start:
    - Pod/kube-system/kube-apiserver-m0:
        { metadata.labels.component: kube-apiserver, spec: { nodeName: m0, containers: [image: "r/kube-apiserver:v1.31.4"] } }
    - Pod/kube-system/kube-scheduler-m0:
        { metadata.labels.component: kube-scheduler, spec: { nodeName: m0, containers: [image: "r/kube-scheduler:v1.32.3"] } }
  fails: [15m]
  blame: [Pod/kube-system/kube-apiserver-m0]
  holds: [Pod/kube-system/kube-scheduler-m0: { spec.nodeName: m1 }, 1h]

- rule: hosted-update-ends
  start:
    - HostedCluster/clusters/guest: { history: "4.19.5 Partial, 4.18.0 Completed", ClusterVersionProgressing: True X 498 of 583 done }
    - Deployment/clusters-guest/ovn: *whole
    - Pod/clusters-guest/ovn-2: { metadata.labels: *web, status.phase: Pending, PodScheduled: False Unschedulable }
  fails: [90m]
  blame: [Pod/clusters-guest/ovn-2]
  holds: [3h, HostedCluster/clusters/guest: { history: "4.19.5 Completed, 4.18.0 Completed" }]
