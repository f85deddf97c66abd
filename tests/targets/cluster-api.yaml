apiVersion: uplevel/v1
kind: Suite
name: cluster-api
steps:
  - apply:
      objects:
        - &machine
          apiVersion: cluster.x-k8s.io/v1
          kind: Machine
          metadata: { name: plane, labels: { cluster.x-k8s.io/control-plane-name: plane } }
          spec: { version: v1.33.0 }
          status: { phase: Running, nodeRef: { name: a }, conditions: &healthy [{ type: NodeHealthy, status: "True" }] }
        - { <<: *machine, metadata: { name: workers, labels: { pool: workers } } }
        - { <<: *machine, metadata: { name: classy, labels: { cluster.x-k8s.io/cluster-name: classy, topology.cluster.x-k8s.io/owned: "" } } }
        - apiVersion: controlplane.cluster.x-k8s.io/v1
          kind: KubeadmControlPlane
          metadata: { name: plane }
          spec: { replicas: 1, version: v1.33.0 }
          status: &counts { observedGeneration: 9, replicas: 1, upToDateReplicas: 1 }
        - apiVersion: cluster.x-k8s.io/v1
          kind: MachineDeployment
          metadata: { name: workers }
          spec: { replicas: 1, clusterName: a, selector: { matchLabels: { pool: workers } }, template: { spec: { version: v1.33.0 } } }
          status: *counts
        - apiVersion: cluster.x-k8s.io/v1
          kind: Cluster
          metadata: { name: classy }
          spec: { topology: { version: v1.33.0 } }
          status: { observedGeneration: 9, conditions: [{ type: TopologyReconciled, status: "True" }, { type: Ready, status: "True" }] }
  - parallel:
      - steps:
          - upgrade: { for: KubeadmControlPlane/default/plane, to: v1.34.0 }
          - assert: { for: Machine.cluster.x-k8s.io/default/plane, that: has(self.status.note) }
      - steps:
          - wait: { for: KubeadmControlPlane/default/plane, that: self.spec.version == 'v1.34.0' }
          - patch: { for: Machine.cluster.x-k8s.io/default/plane, merge: &joining { spec: { version: v1.34.0 }, status: { conditions: [] } } }
          - patch: { for: Machine.cluster.x-k8s.io/default/plane, merge: &joined { status: { note: joined, conditions: *healthy } } }
  - parallel:
      - steps:
          - upgrade: { for: MachineDeployment/default/workers, to: v1.34.0 }
          - assert: { for: Machine.cluster.x-k8s.io/default/workers, that: has(self.status.note) }
      - steps:
          - wait: { for: MachineDeployment/default/workers, that: self.spec.template.spec.version == 'v1.34.0' }
          - patch: { for: Machine.cluster.x-k8s.io/default/workers, merge: *joining }
          - patch: { for: Machine.cluster.x-k8s.io/default/workers, merge: *joined }
  - parallel:
      - steps:
          - upgrade: { for: Cluster/default/classy, to: v1.34.0 }
          - assert: { for: Machine.cluster.x-k8s.io/default/classy, that: has(self.status.note) }
      - steps:
          - wait: { for: Cluster/default/classy, that: self.spec.topology.version == 'v1.34.0' }
          - patch: { for: Machine.cluster.x-k8s.io/default/classy, merge: *joining }
          - patch: { for: Machine.cluster.x-k8s.io/default/classy, merge: *joined }
