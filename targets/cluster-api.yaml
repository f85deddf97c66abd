# yaml-language-server: $schema=../schemas/targets.json
apiVersion: uplevel/v1
kind: Targets
description: Cluster API's workload clusters, in v1beta1 and v1beta2. The two count differently, so these go by the Machines.
targets:
  - name: cluster
    description: A Cluster API cluster that has a ClusterClass, with its control plane and all its workers.
    for: Cluster.cluster.x-k8s.io
    with:
      machines:
        kind: Machine.cluster.x-k8s.io
        namespace: self.metadata.namespace
        selector: "'topology.cluster.x-k8s.io/owned,cluster.x-k8s.io/cluster-name=' + self.metadata.name"
    let:
      <<: &machines
        wanted: "vars.version.startsWith('v') ? vars.version : 'v' + vars.version"
        old: machines.filter(m, m.spec.?version.orValue(wanted) != wanted)
        unwell: machines.filter(m, has(m.metadata.deletionTimestamp) || m.condition('NodeHealthy').status != 'True')
      asked: self.spec.?topology.version.orValue('')
      summary: self.conditionsWith('Available=True Available=False Available=Unknown Ready=True Ready=False')
    requires:
      - that: has(self.spec.topology)
        missing: has no ClusterClass; upgrade its KubeadmControlPlane, and then each MachineDeployment
    request: { merge: { spec: { topology: { version: "${version}" } } } }
    version: &version "size(old) > 0 ? old[0].spec.version : asked"
    done:
      - &seen
        that: self.?status.observedGeneration.orValue(0) >= self.metadata.generation
        missing: has a spec that its controller has not seen
      - &healthy
        that: size(unwell) == 0
        missing: "has Machine {{ unwell[0].metadata.name }}, which is {{ unwell[0].?status.phase.orValue('new') }} with no healthy node"
      - that: self.condition('TopologyReconciled').status == 'True'
        missing: "has {{ describe(self.condition('TopologyReconciled')) }}"
      - that: size(summary) > 0 && summary[0].status == 'True'
        missing: "is not available: {{ describe(summary) }}"
    failed: self.condition('TopologyReconciled').reason.endsWith('ReconcileFailed')
    message: "has {{ describe(self.condition('TopologyReconciled')) }}"
    tolerate: 5m
    progress: &progress "[size(machines) - size(old), -size(old), -size(unwell)]"
    within: &within 45m
    kubeconfigSecret: self.metadata.name + '-kubeconfig'

  - name: kubeadm-control-plane
    description: The control plane of a Cluster API cluster that has no ClusterClass.
    for: KubeadmControlPlane.controlplane.cluster.x-k8s.io
    with:
      machines:
        kind: Machine.cluster.x-k8s.io
        namespace: self.metadata.namespace
        selector: self.?status.selector.orValue('cluster.x-k8s.io/control-plane-name=' + self.metadata.name)
    let:
      <<: *machines
      asked: self.spec.version
      parts: self.conditionsWith('EtcdClusterHealthy=False ControlPlaneComponentsHealthy=False EtcdClusterHealthy=Unknown')
    requires: &unmanaged
      - that: "!('topology.cluster.x-k8s.io/owned' in self.metadata.?labels.orValue({}))"
        missing: belongs to a ClusterClass, which would undo the request; upgrade its Cluster
    request: { merge: { spec: { version: "${version}" } } }
    version: *version
    done:
      - *seen
      - &size
        that: size(machines) == self.spec.?replicas.orValue(1)
        missing: has {{ size(machines) }} Machines, not {{ self.spec.?replicas.orValue(1) }}
      - *healthy
      - that: size(parts) == 0
        missing: has {{ describe(parts) }}
    progress: *progress
    within: *within
    kubeconfigSecret: self.label('cluster.x-k8s.io/cluster-name') + '-kubeconfig'

  - name: machine-deployment
    description: A group of workers of a Cluster API cluster that has no ClusterClass.
    for: MachineDeployment.cluster.x-k8s.io
    with:
      machines: { kind: Machine.cluster.x-k8s.io, namespace: self.metadata.namespace, selector: self.spec.selector }
    let:
      <<: *machines
      asked: self.spec.template.spec.?version.orValue('')
    requires: *unmanaged
    request: { merge: { spec: { template: { spec: { version: "${version}" } } } } }
    version: *version
    done: [*seen, *size, *healthy]
    progress: *progress
    within: *within
    kubeconfigSecret: self.spec.clusterName + '-kubeconfig'
