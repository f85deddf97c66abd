# yaml-language-server: $schema=../schemas/links.json
apiVersion: uplevel/v1
kind: Links
description: HyperShift's hosted clusters and node pools.
health:
  - &refusing
    for: HostedCluster
    name: refusing
    let: &hosted
      refusals: >-
        self.conditionsWith('ValidReleaseImage=False ReconciliationActive=False')
        + [self.condition('Progressing')].filter(c, c.reason == 'Blocked')
      onHub: self.conditionsWith('Available=False Degraded=True Progressing=True')
      inGuest: self.conditionsWith('ClusterVersionSucceeding=False ClusterVersionProgressing=True')
    unwell: size(refusals) > 0
    says: "{{ describe(refusals[0]) }}"
    rootCause: true

  - for: HostedCluster
    let: *hosted
    says: "{{ describe((onHub + inGuest + [self.condition('Available')])[0]) }}"
    evidence: "{{ self.trouble().messages }}"

  - { <<: *refusing, for: NodePool }

  - for: NodePool
    name: stopped
    let:
      # The controller says the last of many a healthy pool, and carries on.
      invalid: >-
        self.conditionsWith('ValidMachineConfig=False ValidTuningConfig=False ValidPlatformImage=False UpdateManagementEnabled=False
        ValidArchPlatform=False').filter(c, c.?observedGeneration.orValue(0) >= self.metadata.?generation.orValue(0)
            && !(c.type == 'ValidArchPlatform' && c.message.contains('is not supported for platform')))
      # A failure's status is empty, and every rollout passes through `NotFound` and no reason.
      payload: "[self.condition('ValidGeneratedPayload')].filter(c, c.status != 'True' && !(c.reason in ['', 'AsExpected', 'NotFound']))"
      stops: invalid + self.conditionsWith('IgnitionEndpointAvailable=False') + payload
    unwell: size(stops) > 0
    says: "{{ describe(stops[0]) }}"
    rootCause: true

  - for: NodePool
    let:
      failed: "[self.condition('UpdatingVersion'), self.condition('UpdatingConfig')].filter(c, c.reason == 'InplaceUpgradeFailed')"
      wanted: math.greatest(self.?spec.replicas.orValue(0), self.?spec.autoScaling.min.orValue(0))
    says: >-
      is at {{ self.?status.version.orValue('') }} with {{ self.?status.replicas.orValue(0) }} of {{ wanted }} nodes;
      {{ describe((failed + self.conditionsWith('Ready=False UpdatingVersion=True UpdatingConfig=True') + [self.condition('UpdatingVersion')])[0]) }}

links:
  - &plane
    from: HostedCluster
    description: The workloads of its control plane, on the hub.
    let:
      home: self.metadata.namespace + '-' + self.metadata.name.replace('.', '-')
    to: { kind: Deployment, namespace: (home) }
  - { <<: *plane, to: { kind: StatefulSet, namespace: (home) } }
  - { <<: *plane, to: { kind: DaemonSet, namespace: (home) } }

  - from: HostedCluster
    description: Its own ClusterVersion.
    if: size(self.conditionsWith('ClusterVersionSucceeding=False ClusterVersionProgressing=True')) > 0
    to: { kind: ClusterVersion, cluster: hosted, name: "'version'" }
    evenIfWell: true
    rank: 11

  - from: NodePool
    description: Its Machines that have no node, or are leaving.
    to: Machine.cluster.x-k8s.io
    where: >-
      target.annotation('hypershift.openshift.io/nodePool') == self.metadata.namespace + '/' + self.metadata.name
      && targetHealth != 'unhealthy'

  - from: NodePool
    description: The spare hosts, where a capture holds the pool but not its Machines.
    with:
      machines: Machine.cluster.x-k8s.io
      owner: { kind: HostedCluster, name: self.spec.clusterName }
    if: >-
      !machines.exists(m, m.annotation('hypershift.openshift.io/nodePool') == self.metadata.namespace + '/' + self.metadata.name)
      && self.?status.replicas.orValue(0) < math.greatest(self.spec.?replicas.orValue(0), self.spec.?autoScaling.min.orValue(0))
    to: { kind: BareMetalHost, namespace: "owner.?spec.platform.agent.agentNamespace.orValue('')" }

  - from: NodePool
    description: Its nodes, in the hosted cluster.
    to: { kind: Node, cluster: hosted, selector: "'hypershift.openshift.io/nodePool=' + self.metadata.name" }
    sharesBlame: ifLast
