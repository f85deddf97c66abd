# yaml-language-server: $schema=../schemas/links.json
apiVersion: uplevel/v1
kind: Links
description: Machines of Cluster API and of OpenShift, their control planes, and their hosts.
health:
  - for: Machine
    name: leaving
    let: &machine
      joined: self.?status.nodeRef.hasValue()
      leaving: has(self.metadata.deletionTimestamp)
      installed: self.condition('InfrastructureReady').status == 'True' || self.?status.phase.orValue('') == 'Provisioned'
      phase: "'is ' + self.?status.phase.orValue('pending')"
      failure: self.?status.failureMessage.orValue(self.?status.errorMessage.orValue(''))
    unwell: leaving
    since: self.metadata.deletionTimestamp

  - for: Machine
    name: unjoined
    let: *machine
    unwell: installed && !joined && failure == ''
    since: &created self.metadata.?creationTimestamp.orValue('')
    says: >-
      {{ describe([phase] + self.conditionsWith('NodeHealthy=Unknown NodeHealthy=False') + ['no node has joined from it']) }}
    remedy: Read the machine's console, and the journal of its kubelet and of whatever bootstraps it.

  - for: Machine
    name: provisioning
    let: *machine
    unwell: "!joined || failure != ''"
    since: *created

  - for: Machine
    name: unhealthy
    unwell: >-
      self.?status.conditions.orValue([]).exists(c, c.type.endsWith('Healthy') && c.status == 'False')
      || self.condition('HealthCheckSucceeded').status == 'False'
    since: "''"
    says: >-
      {{ describe(self.status.conditions.filter(c, c.status == 'False' && (c.type.endsWith('Healthy') || c.type == 'HealthCheckSucceeded'))) }}

  - for: Machine
    let: *machine
    says: >-
      {{ describe([phase, failure, (self.conditionsWith('Drained=False DrainingSucceeded=False InfrastructureReady=False BootstrapReady=False
      BootstrapConfigReady=False Deleting=True Ready=False') + [''])[0]]) }}
    evidence: "{{ self.trouble().messages }}"

  - for: KubeadmControlPlane.controlplane.cluster.x-k8s.io
    name: unreachable
    let:
      blind: self.conditionsWith('EtcdClusterHealthy=Unknown ControlPlaneComponentsHealthy=Unknown')
    unwell: size(blind) > 0
    since: "''"
    says: "{{ describe(blind) }}"
    sharesBlame: true
    remedy: Check etcd's members and the API server on the control plane's machines.

  - for: KubeadmControlPlane.controlplane.cluster.x-k8s.io
    name: unhealthy
    let:
      wrong: self.conditionsWith('EtcdClusterHealthy=False ControlPlaneComponentsHealthy=False Available=False')
    unwell: size(wrong) > 0
    since: "''"
    says: "{{ describe(wrong) }}"
    sharesBlame: true

  - &rollout
    for: KubeadmControlPlane.controlplane.cluster.x-k8s.io
    says: >-
      {{ describe([string(self.?status.readyReplicas.orValue(0)) + ' of ' + string(self.?spec.replicas.orValue(1)) + ' machines are ready, and '
        + string(self.?status.upToDateReplicas.orValue(self.?status.updatedReplicas.orValue(0))) + ' are up to date', self.trouble().says]) }}
  - { <<: *rollout, for: MachineDeployment }

  - for: AgentMachine
    let:
      waiting: >-
        self.conditionsWith('AgentReserved=False AgentSpecSynced=False AgentValidated=False AgentRequirementsMet=False Installed=False')
    says: "{{ describe((waiting + [self.condition('Installed')])[0]) }}"

  - for: Agent
    says: >-
      {{ describe(['is ' + self.?status.debugInfo.state.orValue(''),
        (self.conditionsWith('Connected=False Validated=False RequirementsMet=False Installed=False') + [''])[0]]) }}

  - for: BareMetalHost
    let: &host
      state: self.?status.provisioning.state.orValue('')
      operation: "{'registering': 'register', 'inspecting': 'inspect', 'provisioning': 'provision', 'deprovisioning': 'deprovision'}[?state]"
      began: self.?status.operationHistory[?operation.orValue('')].start.orValue('')
      error: self.?status.errorType.orValue('')
    unwell: error != ''
    since: "''"
    rootCause: true
  # One that has just been released is briefly `provisioning` too.
  - { for: BareMetalHost, let: *host, unwell: operation.hasValue(), since: began, tolerate: 15m, rootCause: true }
  - for: BareMetalHost
    let: *host
    says: >-
      is {{ state }}{{ began == '' ? '' : ' since ' + began }}, {{ self.?spec.online.orValue(false) ? 'online' : 'offline' }},
      with {{ error == '' ? 'no error' : error + ': ' + self.status.?errorMessage.orValue('') }}
    remedy: Check the host's management controller and its console.

links:
  - from: Machine.cluster.x-k8s.io
    description: Its node in a hosted cluster.
    if: self.annotation('hypershift.openshift.io/nodePool') != ''
    to: { kind: Node, cluster: hosted, name: "self.?status.nodeRef.name.orValue('')" }
    evenIfWell: true

  - from: Machine
    description: Its node, if that is in the same cluster.
    if: self.annotation('hypershift.openshift.io/nodePool') == ''
    to: { kind: Node, name: "self.?status.nodeRef.name.orValue('')" }
    where: targetHealth != '' || (health == 'leaving' && target.?spec.unschedulable.orValue(false))
    evenIfWell: true

  - from: Machine
    description: The requests for a kubelet's first certificate that were made after it was.
    if: health in ['unjoined', 'provisioning']
    to: CertificateSigningRequest.certificates.k8s.io
    where: >-
      target.spec.?username.orValue('').matches('^system:bootstrap:|node-bootstrapper$')
      && target.metadata.creationTimestamp >= self.metadata.creationTimestamp && self.annotation('hypershift.openshift.io/nodePool') == ''

  - from: Machine.cluster.x-k8s.io
    description: The Agent provider's part of it.
    if: health != 'unjoined'
    to: { kind: AgentMachine, name: "self.?spec.infrastructureRef.name.orValue('')" }
    evenIfWell: true
    rank: 11

  - from: Machine.cluster.x-k8s.io
    description: Its bootstrap config.
    if: health == 'provisioning'
    ref: self.?spec.bootstrap.configRef.orValue(null)
    sharesBlame: always
    rank: 12

  - from: Machine.cluster.x-k8s.io
    description: Its infrastructure.
    if: health != 'unjoined'
    ref: self.?spec.infrastructureRef.orValue(null)
    rank: 13

  - from: Machine.cluster.x-k8s.io
    description: Its cluster's control plane, if that is unhealthy and it is not a part of it.
    if: "!('cluster.x-k8s.io/control-plane' in self.metadata.?labels.orValue({})) && !self.metadata.?ownerReferences.orValue([]).exists(o, o.kind.endsWith('ControlPlane'))"
    to: { kind: KubeadmControlPlane.controlplane.cluster.x-k8s.io, namespace: self.metadata.namespace }
    where: target.label('cluster.x-k8s.io/cluster-name') == self.?spec.clusterName.orValue('-')
    rank: 14

  - &machines
    from: MachineDeployment
    description: Its Machines.
    to: { kind: Machine, namespace: self.metadata.namespace, selector: "self.?spec.selector" }
  - { <<: *machines, from: MachineSet }

  - from: Cluster.cluster.x-k8s.io
    description: Its control plane and its infrastructure.
    ref: "[self.?spec.controlPlaneRef.orValue(null), self.?spec.infrastructureRef.orValue(null)]"

  - from: AgentMachine
    description: Its Agent.
    to: Agent
    ref: self.?status.agentRef.orValue(null)
    evenIfWell: true

  - from: AgentMachine
    description: The spare hosts, if it has no Agent. No reference leads to those.
    with:
      clusters: HostedCluster
    let:
      owners: clusters.filter(c, c.metadata.namespace + '-' + c.metadata.name.replace('.', '-') == self.metadata.namespace)
    if: size(owners) > 0
    to: { kind: BareMetalHost, namespace: "owners[0].?spec.platform.agent.agentNamespace.orValue('')" }
    rank: 11

  - from: Agent
    description: Its host.
    to: { kind: BareMetalHost, name: "self.label('agent-install.openshift.io/bmh')" }
