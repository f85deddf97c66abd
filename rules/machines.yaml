# yaml-language-server: $schema=../schemas/rules.json
apiVersion: uplevel/v1
kind: Rules
description: Machines, control planes, and the certificates with which nodes join. A NodePool's rules answer for its own Machines.
vars:
  joinTolerance: 30m
  machineTolerance: 60m
rules:
  - &machine
    name: machine-joins
    description: A Machine whose infrastructure is ready gets a node.
    for: Machine
    optional: true
    let:
      phase: self.?status.phase.orValue('')
      joined: self.?status.nodeRef.hasValue()
      infrastructure: self.condition('InfrastructureReady')
      installed: infrastructure.status == 'True' || phase == 'Provisioned'
      created: self.metadata.?creationTimestamp.orValue('')
      # A bare-metal host is ready as soon as its image is written, and has yet to boot from it.
      metal: self.?spec.infrastructureRef.kind.orValue(self.?spec.providerID.orValue('')).matches('^(Metal3|Agent|baremetal)')
      unhealthy: self.conditionsWith('NodeHealthy=False')
    if: >-
      self.annotation('hypershift.openshift.io/nodePool') == '' && !has(self.metadata.deletionTimestamp) && has(self.status)
      && cluster.phase != 'installing'
    atEnd: joined || !installed || metal
    tolerate: ${joinTolerance}
    since: "[created, infrastructure.lastTransitionTime]"
    warnIf: onset == 'before'
    diagnose: true
    message: is provisioned, and has no node

  - <<: *machine
    name: machine-provisions
    description: Any Machine gets a node in the end, even a bare-metal one.
    atEnd: joined || (installed && !metal) || phase == 'Failed'
    tolerate: ${machineTolerance}
    since: created
    message: "{{ phase == '' ? 'has no node' : 'is ' + phase + ', and has no node' }}"

  - <<: *machine
    name: machine-works
    description: A Machine has not failed, and its node is not unhealthy for longer than a slow reboot takes.
    atEnd: phase != 'Failed' && (!joined || size(unhealthy) == 0)
    since: "size(unhealthy) > 0 ? unhealthy[0].lastTransitionTime : self.status.?lastUpdated.orValue(created)"
    message: "{{ describe(['is ' + phase] + unhealthy) }}"

  - name: machine-api-machine-leaves
    description: The deletion of one of OpenShift's own Machines finishes.
    for: Machine.machine.openshift.io
    optional: true
    atEnd: "!has(self.metadata.deletionTimestamp)"
    tolerate: ${machineTolerance}
    since: self.metadata.deletionTimestamp
    warnIf: onset == 'before'
    diagnose: true
    message: is still being deleted

  - name: control-plane-healthy
    description: A KubeadmControlPlane ends with its etcd and its components healthy.
    for: KubeadmControlPlane.controlplane.cluster.x-k8s.io
    optional: true
    with:
      machines: { kind: Machine.cluster.x-k8s.io, namespace: self.metadata.namespace }
    let:
      wrong: >-
        self.conditionsWith('Available=False EtcdClusterHealthy=False EtcdClusterHealthy=Unknown
        ControlPlaneComponentsHealthy=False ControlPlaneComponentsHealthy=Unknown')
      own: &own machines.filter(m, m.metadata.?ownerReferences.orValue([]).exists(o, o.name == self.metadata.name))
    if: >-
      self.?status.initialized.orValue(self.?status.initialization.controlPlaneInitialized.orValue(false))
      && !has(self.metadata.deletionTimestamp) && self.condition('Paused').status != 'True'
    atEnd: size(wrong) == 0
    tolerate: ${joinTolerance}
    resetOn: self.status.?updatedReplicas.orValue(self.status.?upToDateReplicas.orValue(0))
    # Each machine that a rollout adds is unhealthy until it has joined.
    since: "[wrong.map(c, c.lastTransitionTime).min()] + own.map(m, m.metadata.?creationTimestamp.orValue(''))"
    warnIf: onset == 'before'
    diagnose: true
    message: "{{ describe(wrong[0]) }}"

  - &rollout
    name: control-plane-rolls-out
    description: A KubeadmControlPlane keeps replacing its machines until all are up to date.
    for: KubeadmControlPlane.controlplane.cluster.x-k8s.io
    optional: true
    with:
      machines: { kind: Machine.cluster.x-k8s.io, namespace: self.metadata.namespace }
    let: &counts
      wanted: self.spec.?replicas.orValue(1)
      updated: self.status.?upToDateReplicas.orValue(self.status.?updatedReplicas.orValue(0))
      own: *own
      # Only a condition that has turned, or a machine of the new version, says when the rollout began.
      begun: >-
        self.conditionsWith('MachinesSpecUpToDate=False MachinesUpToDate=False RollingOut=True').map(c, c.lastTransitionTime)
        + own.filter(m, updated > 0).map(m, m.metadata.?creationTimestamp.orValue(''))
    if: >-
      has(self.status) && !has(self.metadata.deletionTimestamp) && !self.spec.?paused.orValue(false)
      && self.condition('Paused').status != 'True' && !('cluster.x-k8s.io/paused' in self.metadata.?annotations.orValue({}))
      && self.spec.?strategy.type.orValue(self.spec.?rollout.strategy.type.orValue('')) != 'OnDelete'
      && self.annotation('hypershift.openshift.io/nodePool') == ''
    atEnd: updated >= wanted && self.status.?replicas.orValue(0) <= updated
    tolerate: ${machineTolerance}
    resetOn: "[updated, self.status.?replicas.orValue(0)]"
    since: begun
    warnIf: onset == 'before'
    diagnose: true
    message: has stalled with {{ updated }} of {{ wanted }} machines up to date

  - <<: *rollout
    name: machine-deployment-rolls-out
    description: A MachineDeployment keeps replacing its machines until all are up to date.
    for: MachineDeployment
    let:
      <<: *counts
      own: machines.filter(m, selects(self.spec.?selector, m))

  - name: kubelet-certificate-issued
    description: A kubelet's request for a certificate is approved and signed.
    for: CertificateSigningRequest.certificates.k8s.io
    optional: true
    with:
      requests: CertificateSigningRequest.certificates.k8s.io
    let:
      created: self.metadata.?creationTimestamp.orValue('')
      # A kubelet that gets no answer asks again.
      superseded: >-
        requests.exists(r, r.?status.certificate.hasValue() && r.metadata.creationTimestamp > created
          && r.spec.?username.orValue('') == self.spec.?username.orValue('') && r.spec.signerName == self.spec.signerName)
    if: self.spec.?signerName.orValue('').matches('kubelet') && !self.?status.certificate.hasValue()
    atEnd: superseded
    tolerate: ${recoveryTolerance}
    since: created
    warnIf: onset == 'before'
    diagnose: true
    message: has not been issued to {{ self.spec.?username.orValue('its kubelet') }}

  - name: static-pods-agree
    description: The API server, controller manager and scheduler of one node end on the same version.
    for: Pod
    namespace: kube-system
    selector: component in (kube-apiserver,kube-controller-manager,kube-scheduler)
    with:
      peers:
        kind: Pod
        namespace: kube-system
        selector: component in (kube-apiserver,kube-controller-manager,kube-scheduler)
    let:
      own: self.spec.containers[0].image.find(':v[0-9]+\\.[0-9]+\\.[0-9]+').replace(':', '')
      ahead: >-
        peers.filter(p, p.spec.?nodeName.orValue('') == self.spec.?nodeName.orValue(''))
          .filter(p, p.spec.containers[0].image.findAll(':v[0-9]+\\.[0-9]+\\.[0-9]+').exists(v, version(v.substring(1)) > version(own)))
    if: size(self.?spec.containers.orValue([])) > 0 && own != ''
    atEnd: size(ahead) == 0
    tolerate: ${recoveryTolerance}
    since: ahead.map(p, p.metadata.?creationTimestamp.orValue(''))
    message: still runs {{ own }}, although {{ ahead[0].metadata.name }} runs {{ ahead[0].spec.containers[0].image.split(':').last().value() }}
