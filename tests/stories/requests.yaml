# How far a request has come, on top of world.yaml. harness/src/stories/driving.rs reads these.
- about: a request that is downloading is left alone
  ask: &hub { of: ClusterVersion/version, to: 4.19.5 }
  then: [&asked { ClusterVersion/version: { spec.desiredUpdate: { version: 4.19.5, image: "r/ocp:4.19.5" } } }]
  is: "waiting: ClusterVersion/version has not accepted"
  answer: Awaited
- about: an unsigned image
  ask: *hub
  then: [*asked, ClusterVersion/version: { ReleaseAccepted: False RetrievePayload it cannot be verified }]
  is: "refused: ClusterVersion/version has ReleaseAccepted=False (RetrievePayload): it cannot be verified; if you trust"
  answer: Refused
- about: the last update's gate is waited out, but a run that ends first takes its request back
  ask: *hub
  then: [*asked, ClusterVersion/version: { ReleaseAccepted: False PreconditionChecks because of "ClusterVersionUpdating" }]
  is: waiting
  answer: Refused
- about: an update that has begun
  ask: *hub
  then: [*asked, ClusterVersion/version: { history: "4.19.5 Partial, 4.18.0 Completed" }]
  is: waiting
  answer: Moot

- about: a hosted cluster behind a closed gate
  ask: &hosted { of: HostedCluster/clusters/guest, to: 4.19.5 }
  then:
    - &plane { HostedCluster/clusters/guest: { spec.release.image: "r/ocp:4.19.5" } }
    - &blocked { HostedCluster/clusters/guest: { Progressing: False Blocked cluster version is not upgradeable } }
  is: refused
  answer: Refused
- about: the same, where the gate is the last update's
  ask: *hosted
  then: [*plane, *blocked, HostedCluster/clusters/guest: { ClusterVersionUpgradeable: False UpdateInProgress }]
  is: waiting
- about: a registry that fails once the control plane has begun to roll
  ask: *hosted
  then: [*plane, HostedCluster/clusters/guest: { Progressing: True }, 5m, *blocked]
  is: refused
  answer: Moot
- about: a hosted cluster that has finished
  ask: *hosted
  then:
    - *plane
    - &completed
      HostedCluster/clusters/guest: { history: "4.19.5 Completed, 4.18.0 Completed", Available: True, ClusterVersionSucceeding: True }
    - HostedCluster/clusters/guest: { status.controlPlaneVersion.history: [{ version: 4.19.5, state: Completed }] }
    - ControlPlaneComponent.hypershift.openshift.io/clusters-guest/etcd: { status.version: 4.19.5, RolloutComplete: True }
  is: done
- about: one whose control plane has not
  ask: *hosted
  then: [*plane, *completed, HostedCluster/clusters/guest: { status.controlPlaneVersion.history: [{ version: 4.19.5, state: Partial }] }]
  is: "waiting: HostedCluster/clusters/guest has its control plane Partial"
- about: one with a component that has not
  ask: *hosted
  then: [*plane, *completed, ControlPlaneComponent.hypershift.openshift.io/clusters-guest/etcd: { status.version: 4.18.0 }]
  is: "waiting: ControlPlaneComponent/clusters-guest/etcd is at 4.18.0"

- about: a pool that is ahead of its control plane
  ask: &pool { of: NodePool/clusters/pool, to: 4.19.5 }
  then:
    - &release { NodePool/clusters/pool: { spec.release.image: "r/ocp:4.19.5" } }
    - &early { NodePool/clusters/pool: { ValidReleaseImage: 'False X the latest version supported is: "4.18.0". Attempting to use: "4.19.5"' } }
  is: refused
  answer: Refused
- about: the same while the control plane is on its way
  ask: *pool
  then: [*release, *early, HostedCluster/clusters/guest: { history: "4.19.5 Partial, 4.18.0 Completed" }]
  is: "waiting: NodePool/clusters/pool waits for its control plane"
- about: a pool whose config is missing
  ask: *pool
  then: [*release, NodePool/clusters/pool: { ValidMachineConfig: False ValidationFailed no such ConfigMap }]
  is: "refused: NodePool/clusters/pool has ValidMachineConfig=False"
  answer: Refused
- about: an in-place rollout that has failed is not sent back
  ask: *pool
  then: [*release, NodePool/clusters/pool: { UpdatingVersion: False InplaceUpgradeFailed }]
  is: refused
  answer: Moot
- about: a pool that has been paused all along
  given: [&paused { NodePool/clusters/pool: { ReconciliationActive: False } }]
  ask: *pool
  then: [*release, *paused, &rolling { NodePool/clusters/pool: { UpdatingVersion: True } }]
  is: refused
  answer: Refused
- about: one that rolled for a while between two pauses
  given: [*paused]
  ask: *pool
  then: [*release, *rolling, NodePool/clusters/pool: { ReconciliationActive: True }, 10m, *paused]
  is: refused
  answer: Moot
- about: a config that has failed in place
  ask: &same { of: NodePool/clusters/pool, to: 4.18.0 }
  then: [NodePool/clusters/pool: { UpdatingConfig: False InplaceUpgradeFailed }]
  is: "refused: NodePool/clusters/pool has UpdatingConfig=False"
- about: a pool with no Machines, whose replicas are never counted
  given: [NodePool/clusters/pool: { spec.platform.type: None, status.replicas: 0 }]
  ask: *pool
  then: [*release, NodePool/clusters/pool: { status.version: 4.19.5, ValidReleaseImage: True }]
  is: done

- about: a rollout that is taken back by a bare pullspec
  given: &half-rolled
    - Machine.cluster.x-k8s.io/clusters-guest/two: { metadata.annotations: { hypershift.openshift.io/nodePool: clusters/pool }, spec.version: 4.18.2 }
    - NodePool/clusters/pool:
        metadata.annotations: { hypershift.openshift.io/nodePoolCurrentConfigVersion: a }
        spec.release.image: "r/ocp:4.18.2"
        UpdatingVersion: True
  ask: &back { of: NodePool/clusters/pool, image: "r/ocp@sha256:0" }
  then:
    - NodePool/clusters/pool: { spec.release.image: "r/ocp@sha256:0" }
    - &idle { NodePool/clusters/pool: { ValidReleaseImage: True, UpdatingVersion: False } }
  is: done
- about: the same with a node on the other release's config
  given: *half-rolled
  ask: *back
  then: [NodePool/clusters/pool: { spec.release.image: "r/ocp@sha256:0" }, *idle, hosted:Node/g1: { mco.currentConfig: b }]
  is: "waiting: Node/g1 runs the config b, not its pool's a"
- about: the same on Replace, with a Machine of the other release
  given: *half-rolled
  ask: *back
  then: [NodePool/clusters/pool: { spec: { release: { image: "r/ocp@sha256:0" }, management: { upgradeType: Replace } } }, *idle]
  is: "waiting: Machine/clusters-guest/two is of 4.18.2, not 4.18.0"
