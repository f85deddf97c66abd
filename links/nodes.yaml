# yaml-language-server: $schema=../schemas/links.json
apiVersion: uplevel/v1
kind: Links
description: Nodes, their certificates and their network, and the Services and routes in front of pods.
health:
  - for: Node
    name: no-network
    let: &node
      ready: self.condition('Ready')
      cordoned: self.?spec.unschedulable.orValue(false)
      state: self.annotation('machineconfiguration.openshift.io/state')
      degraded: state in ['Degraded', 'Unreconcilable']
      updating: >-
        self.annotation('machineconfiguration.openshift.io/currentConfig') != self.annotation('machineconfiguration.openshift.io/desiredConfig')
        || self.annotation('machineconfiguration.openshift.io/currentImage') != self.annotation('machineconfiguration.openshift.io/desiredImage')
      impairments: self.conditionsWith('DiskPressure=True NetworkUnavailable=True MemoryPressure=True PIDPressure=True')
    unwell: ready.status == 'False' && ready.message.matches('(?i)NetworkPluginNotReady|network plugin|cni ')
    since: ready.lastTransitionTime
    tolerate: 5m
    remedy: Check that the network plugin's pod runs on this node.

  - &down
    for: Node
    name: down
    let: *node
    unwell: "!(ready.status in ['True', '']) && !updating"
    since: ready.lastTransitionTime
    sharesBlame: true
    remedy: Check the machine's console, and its kubelet's journal.
  # One that is rebooting for its update gets time for that.
  - { <<: *down, unwell: "!(ready.status in ['True', ''])", tolerate: 20m }

  - for: Node
    name: degraded
    let: *node
    unwell: degraded
    since: "''"
    sharesBlame: true
    remedy: Read the log of the machine-config-daemon on this node.

  - for: Node
    name: impaired
    let: *node
    unwell: size(impairments) > 0
    since: impairments[0].lastTransitionTime
    sharesBlame: true

  - for: Node
    name: cordoned
    let: *node
    unwell: cordoned
    since: self.?spec.taints.orValue([]).filter(t, t.key == 'node.kubernetes.io/unschedulable').map(t, t.?timeAdded.orValue(''))
    tolerate: 20m
    sharesBlame: true

  - for: Node
    let: *node
    says: >-
      {{ describe([ready.status != 'True' ? describe(ready) : cordoned ? 'Ready but cordoned' : 'Ready',
          self.?status.nodeInfo.kubeletVersion.hasValue() ? 'kubelet ' + self.status.nodeInfo.kubeletVersion : '',
          describe(impairments),
          degraded ? state + ': ' + self.annotation('machineconfiguration.openshift.io/reason')
            : updating ? state + ' on ' + self.annotation('machineconfiguration.openshift.io/desiredConfig') : '']) }}
    sharesBlame: true

  - for: CertificateSigningRequest.certificates.k8s.io
    let:
      refusals: self.conditionsWith('Denied=True Failed=True')
      approved: self.condition('Approved').status == 'True'
    unwell: "!self.?status.certificate.hasValue()"
    since: self.metadata.?creationTimestamp.orValue('')
    tolerate: 5m
    says: >-
      {{ size(refusals) > 0 ? describe(refusals) : approved ? 'is approved, and has not been signed' : 'is waiting for approval' }};
      {{ self.spec.?username.orValue('somebody') }} asked {{ self.spec.?signerName.orValue('for it') }}
    remedy: "{{ approved ? 'Check its signer.' : 'Check whatever approves these requests, or approve this one with `kubectl certificate approve`.' }}"

  - for: Service
    name: no-pods
    with: &behind
      pods: { kind: Pod, namespace: self.metadata.namespace, selector: "{'matchLabels': self.?spec.selector.orValue({})}" }
      neighbours: { kind: Pod, namespace: self.metadata.namespace }
      endpoints: { kind: Endpoints, name: self.metadata.name, optional: true }
    let: &service
      selecting: size(self.?spec.selector.orValue({})) > 0
      # A capture may hold a Service and leave out its pods.
      known: "endpoints != null ? !endpoints.?subsets.orValue([]).exists(s, has(s.addresses)) : size(neighbours) > 0"
    unwell: selecting && size(pods) == 0 && known
    since: "''"
    says: selects no pod with {{ self.spec.selector.map(k, k + '=' + self.spec.selector[k]).sort() }}
    remedy: Check that the selector matches the pods' labels, and that their workload has replicas.

  - for: Service
    name: no-ready-pods
    with: *behind
    let: *service
    unwell: selecting && size(pods) > 0 && !pods.exists(p, p.condition('Ready').status == 'True')
    since: "''"
    says: has no endpoints, since none of its {{ size(pods) }} pods is ready

  - for: Ingress.networking.k8s.io
    says: "{{ self.?status.loadBalancer.ingress.hasValue() ? 'has an address' : 'has no address' }}"

links:
  - from: Node
    description: The budgets that block its drain.
    with:
      pods: Pod
    let:
      updating: >-
        self.annotation('machineconfiguration.openshift.io/currentConfig') != self.annotation('machineconfiguration.openshift.io/desiredConfig')
        || self.annotation('machineconfiguration.openshift.io/currentImage') != self.annotation('machineconfiguration.openshift.io/desiredImage')
      # One that has finished its update is no longer being drained, even if it stays cordoned.
      finished: "!updating && self.annotation('machineconfiguration.openshift.io/desiredDrain').startsWith('uncordon')"
      evicted: >-
        pods.filter(p, p.?spec.nodeName.orValue('') == self.metadata.name && p.?status.phase.orValue('') in ['Running', 'Unknown']
          && !has(p.metadata.deletionTimestamp) && !p.metadata.?ownerReferences.orValue([]).exists(o, o.kind in ['DaemonSet', 'Node']))
    if: >-
      self.?spec.unschedulable.orValue(false) && self.condition('Ready').status == 'True'
      && (!finished || self.annotation('cluster.x-k8s.io/machine') != '')
    to: PodDisruptionBudget
    where: >-
      target.?status.disruptionsAllowed.orValue(0) == 0
      && evicted.exists(p, p.metadata.namespace == target.metadata.namespace && selects(target.?spec.selector, p))
    evenIfWell: true

  - from: Node
    description: Its kubelet's requests for a client certificate, if it has stopped reporting.
    if: health == 'down'
    to: CertificateSigningRequest.certificates.k8s.io
    where: >-
      target.spec.?username.orValue('') == 'system:node:' + self.metadata.name
      && target.spec.?signerName.orValue('') != 'kubernetes.io/kubelet-serving'

  - from: Node
    description: The pod of the network plugin on it.
    if: health in ['no-network', 'impaired'] && text.matches('(?i)network|cni')
    to: Pod
    let: &network
      plugins: >-
        '^(ovnkube-node|ovs|sdn|multus|calico-node|canal|cilium|kube-flannel|weave-net|aws-node|kindnet|antrea-agent|kube-router|azure-cns|anetd|netd)\\b|\\bcni\\b'
    where: target.?spec.nodeName.orValue('') == self.metadata.name && target.metadata.name.matches(plugins) && targetHealth != ''

  - from: Node
    description: The network plugin's DaemonSet, if it has no pod there.
    if: health == 'no-network'
    to: DaemonSet
    let: *network
    where: target.metadata.name.matches(plugins) && targetHealth != ''
    rank: 11

  - from: Node
    description: Any failing daemon on it that uses the host's network, as a network plugin does.
    if: health == 'no-network'
    to: Pod
    where: >-
      target.?spec.nodeName.orValue('') == self.metadata.name && target.spec.?hostNetwork.orValue(false)
      && targetHealth != '' && target.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'DaemonSet')
    rank: 12

  - from: Pod
    description: The pod of the network plugin on its node, if its sandbox cannot be made.
    if: &unplugged "!self.?spec.hostNetwork.orValue(false) && text.matches('(?i)pod sandbox.*(network|cni)|network is not ready')"
    to: Pod
    let: *network
    where: >-
      target.?spec.nodeName.orValue('') == self.?spec.nodeName.orValue('-') && target.metadata.name.matches(plugins)
      && target.spec.?hostNetwork.orValue(false) && targetHealth != ''

  - from: Pod
    description: Any other failing daemon there that uses the host's network.
    if: *unplugged
    to: Pod
    where: >-
      target.?spec.nodeName.orValue('') == self.?spec.nodeName.orValue('-') && target.spec.?hostNetwork.orValue(false)
      && targetHealth != '' && target.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'DaemonSet')
    rank: 12

  - from: Pod
    description: The pods of the cluster's DNS, if it cannot look names up.
    if: health in ['crashing', 'unready'] && text.matches('(?i)lookup .*(i/o timeout|connection refused|server misbehaving)|temporary failure in name resolution|EAI_AGAIN')
    to: Pod
    where: target.metadata.name.matches('^(coredns|kube-dns|dns-default|node-local-dns)-') && !self.metadata.name.matches('dns-')

  - from: Pod
    description: The network's pods on its node, if its connections fail and they began to fail first.
    if: health in ['crashing', 'unready'] && !self.spec.?hostNetwork.orValue(false) && text.matches('i/o timeout|no route to host|network is unreachable')
    to: Pod
    let: *network
    where: >-
      target.?spec.nodeName.orValue('') == self.?spec.nodeName.orValue('-') && target.spec.?hostNetwork.orValue(false)
      && (target.metadata.name.matches(plugins) || target.metadata.name.startsWith('kube-proxy-'))
    coincides: 2h
    rank: 25

  - from: Service
    description: Its pods, if none is ready.
    if: health == 'no-ready-pods'
    to: { kind: Pod, namespace: self.metadata.namespace, selector: "{'matchLabels': self.spec.selector}" }

  - &backing
    from: Service
    description: The workload that should have given it pods.
    if: health == 'no-pods'
    to: { kind: Deployment, namespace: self.metadata.namespace }
    where: "selects({'matchLabels': self.spec.selector}, target.?spec.template.orValue({}))"
    evenIfWell: true
  - { <<: *backing, to: { kind: StatefulSet, namespace: self.metadata.namespace } }
  - { <<: *backing, to: { kind: DaemonSet, namespace: self.metadata.namespace } }

  - from: Ingress.networking.k8s.io
    description: Its class.
    with:
      classes: IngressClass.networking.k8s.io
    if: size(classes) > 0
    to: { kind: IngressClass.networking.k8s.io, name: "self.spec.?ingressClassName.orValue('')" }
    missing: true

  - from: Ingress.networking.k8s.io
    description: The Services behind it.
    with:
      services: { kind: Service, namespace: self.metadata.namespace }
    if: size(services) > 0
    to:
      kind: Service
      name: >-
        self.spec.?rules.orValue([]).map(r, r.?http.paths.orValue([]).map(p, p.?backend.service.name.orValue(''))).flatten()
        + [self.spec.?defaultBackend.service.name.orValue('')]
    missing: true

  - from: Ingress.networking.k8s.io
    description: Its certificates.
    with:
      secrets: { kind: Secret, namespace: self.metadata.namespace }
    if: size(secrets) > 0
    to: { kind: Secret, name: "self.spec.?tls.orValue([]).map(t, t.?secretName.orValue(''))" }
    missing: true

  - from: HTTPRoute.gateway.networking.k8s.io
    description: Its gateways.
    to: Gateway.gateway.networking.k8s.io
    ref: self.spec.?parentRefs.orValue([]).filter(p, p.?kind.orValue('Gateway') == 'Gateway')

  - from: Gateway.gateway.networking.k8s.io
    description: Its class.
    to: { kind: GatewayClass.gateway.networking.k8s.io, name: self.spec.gatewayClassName }
