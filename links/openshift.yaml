# yaml-language-server: $schema=../schemas/links.json
apiVersion: uplevel/v1
kind: Links
description: The ClusterVersion, its operators, and MachineConfigPools.
health:
  - for: ClusterVersion
    name: fetching
    with:
      pods: { kind: Pod, namespace: openshift-cluster-version }
    let: &version
      refusals: self.conditionsWith('Invalid=True ReleaseAccepted=False')
      failing: self.condition('Failing')
      progressing: self.condition('Progressing')
    unwell: >-
      size(refusals) > 0 && refusals[0].message.contains('Unable to download')
      && pods.exists(p, p.metadata.name.startsWith('version-') && p.?status.phase.orValue('') != 'Succeeded')
    says: &refusal "{{ describe(refusals[0]) }}"
    events: []
  - { for: ClusterVersion, name: refusing, let: *version, unwell: size(refusals) > 0, says: *refusal, events: [], rootCause: true }
  - for: ClusterVersion
    let: *version
    says: "{{ describe(failing.status == 'True' ? failing : progressing) }}"
    evidence: "{{ failing.message }}\n{{ progressing.message }}"

  - for: ClusterOperator
    name: unhealthy
    let: &operator
      available: self.condition('Available')
      degraded: self.condition('Degraded')
      wrong: self.conditionsWith('Available=False Degraded=True Progressing=True')
      reports: "'reports version \"' + self.versionOf('operator') + '\"'"
    unwell: available.status != 'True' || degraded.status == 'True'
    since: "(available.status in ['True', ''] ? degraded : available).lastTransitionTime"
  - for: ClusterOperator
    let: *operator
    says: "{{ size(wrong) > 0 ? describe([wrong[0], reports]) : reports + ', and no trouble' }}"
    evidence: "{{ wrong.map(c, c.message).join('\\n') }}"

  - for: MachineConfigPool
    name: paused
    let: &pool
      counts: >-
        string(self.?status.updatedMachineCount.orValue(0)) + ' of ' + string(self.?status.machineCount.orValue(0)) + ' nodes are updated'
      paused: self.?spec.paused.orValue(false)
      # After a failed build, `Degraded` itself can stay False.
      degradations: >-
        self.conditionsWith('RenderDegraded=True ImageBuildDegraded=True BuildFailed=True PinnedImageSetsDegraded=True
        NodeDegraded=True Degraded=True')
    unwell: paused && self.condition('Updated').status == 'False'
    says: is paused; {{ counts }}
    rootCause: true
    remedy: Unpause the pool.

  - for: MachineConfigPool
    name: cannot-render
    let: *pool
    # These fail before any node is asked to do anything.
    unwell: size(degradations) > 0 && degradations[0].type in ['RenderDegraded', 'ImageBuildDegraded', 'BuildFailed']
    rootCause: true

  - for: MachineConfigPool
    name: degraded
    let: *pool
    unwell: size(degradations) > 0
    since: "''"

  - for: MachineConfigPool
    let: *pool
    # Until a new config is rendered, a paused pool's counts are of the old one.
    says: >-
      {{ paused ? 'is paused; it has no new config yet'
        : describe([counts, (degradations + self.conditionsWith('Updating=True Updated=True') + [''])[0]]) }}

links:
  - from: ClusterVersion
    description: The pod that fetches the release.
    with:
      pods: { kind: Pod, namespace: openshift-cluster-version }
    let:
      fetching: pods.filter(p, p.metadata.name.startsWith('version-') && p.?status.phase.orValue('') != 'Succeeded')
    if: health == 'fetching'
    to:
      kind: Pod
      namespace: openshift-cluster-version
      name: fetching.sortBy(p, p.metadata.?creationTimestamp.orValue('')).last().value().metadata.name
    evenIfWell: true

  # Its message can be stale, or in the part of its swing that names nobody.
  - &held
    from: ClusterVersion
    description: The unhealthy operators that it names.
    with:
      operators: ClusterOperator
    let:
      named: >-
        text.findAll('([Cc]luster operators?|waiting on|minutes on|these operators:) ([a-z][a-z0-9-]*, )*[a-z][a-z0-9-]*')
          .map(m, m.find('([a-z][a-z0-9-]*, )*[a-z][a-z0-9-]*$').split(', ')).flatten().filter(n, !(n in ['have', 'are', 'is']))
      managed: >-
        operators.filter(o, !self.spec.?overrides.orValue([]).exists(x,
          x.?unmanaged.orValue(false) && x.kind == 'ClusterOperator' && x.name == o.metadata.name)).map(o, o.metadata.name)
      history: self.?status.history.orValue([]).map(h, h.?version.orValue(''))
      # An add-on's operator has versions of its own.
      behind: >-
        operators.filter(o, o.versionOf('operator') != (history + [''])[0] && (o.versionOf('operator') in history
          || o.metadata.?ownerReferences.orValue([]).exists(r, r.kind == 'ClusterVersion'))).map(o, o.metadata.name)
    to: { kind: ClusterOperator, name: "size(operators) == 0 ? named : named.filter(n, n in managed)" }
    unrecorded: true
    rank: 11
  - <<: *held
    description: The operators that it names, and that have yet to report its version.
    to: { kind: ClusterOperator, name: "named.filter(n, n in managed && n in behind)" }
    evenIfWell: true
    rank: 12
  - <<: *held
    description: Any unhealthy operator.
    to: { kind: ClusterOperator, name: managed }
    rank: 13
  - <<: *held
    description: Any operator that is still updating.
    to: { kind: ClusterOperator, name: "behind.filter(n, n in managed)" }
    where: target.condition('Progressing').status == 'True'
    evenIfWell: true
    rank: 14

  # Names such as `console` and `master` are words too, so the name alone is not enough.
  - &named
    from: ClusterOperator
    description: A workload that its messages name.
    let: &related
      related: self.?status.relatedObjects.orValue([])
      namespaces: related.filter(r, r.resource == 'namespaces').map(r, r.name)
      # Each is `resource/namespace/name`, and either of the last two can be empty.
      listed: related.map(r, r.resource + '/' + r.?namespace.orValue('') + '/' + r.?name.orValue(''))
      nodes: >-
        text.findAll('\\b[Nn]ode ("[a-z0-9][a-z0-9.-]*"|[a-z0-9][a-z0-9.-]* is reporting)').map(m, m.split(' ')[1].replace('"', ''))
    to: Deployment
    where: >-
      target.metadata.name in words && (target.metadata.namespace in words || target.metadata.namespace in namespaces
        || target.kind.lowerAscii() + 's/' + target.metadata.namespace + '/' + target.metadata.name in listed)
    rank: 20
  - { <<: *named, to: DaemonSet }
  - { <<: *named, to: StatefulSet }
  - { <<: *named, description: A pod that its messages name., to: Pod, where: target.metadata.name in words }
  - { <<: *named, description: A node that its messages name., to: Node, where: target.metadata.name in words }
  - <<: *named
    description: A pool that its messages name.
    to: MachineConfigPool
    where: target.metadata.name in words && text.lowerAscii().contains('pool')
  - from: ClusterOperator
    description: A node that its messages name, where no node was recorded.
    let: *related
    to: { kind: Node, name: nodes }
    unrecorded: true
    rank: 20

  - &relates
    from: ClusterOperator
    description: A workload among its related objects.
    let: *related
    to: Deployment
    where: &isRelated >-
      target.metadata.?namespace.orValue('-') in namespaces
      || ['', target.metadata.?namespace.orValue('')].exists(space, ['', target.metadata.name].exists(name,
           target.kind.lowerAscii() + 's/' + space + '/' + name in listed))
    rank: 21
  - { <<: *relates, to: DaemonSet }
  - { <<: *relates, to: StatefulSet }
  - <<: *relates
    description: A pod in its namespaces that has no workload, as a static pod has not.
    to: Pod
    where: >-
      target.metadata.namespace in namespaces && (targetHealth in ['crashing', 'image', 'config']
        || (targetHealth == 'unready' && !has(target.metadata.ownerReferences) && target.status.?phase.orValue('') == 'Pending'))
    rank: 22
  - { <<: *relates, description: A pool among its related objects., to: MachineConfigPool, where: *isRelated, rank: 23 }

  - from: ClusterOperator
    description: A node that is named by another operator, which became unhealthy at the same time.
    with:
      operators: ClusterOperator
      nodes: Node
    let:
      onsets: self.conditionsWith('Available=False Degraded=True').map(c, c.lastTransitionTime).filter(t, t != '')
      said: >-
        operators.map(o, o.conditionsWith('Available=False Degraded=True')).flatten()
          .filter(c, c.lastTransitionTime != '' && math.abs(int(timestamp(c.lastTransitionTime)) - int(timestamp(onsets[0]))) <= 300)
          .map(c, c.message).join(' ')
    if: size(onsets) > 0
    to:
      kind: Node
      name: >-
        size(nodes) > 0 ? said.findAll('[a-z0-9][a-z0-9.-]*[a-z0-9]')
          : said.findAll('\\b[Nn]ode ("[a-z0-9][a-z0-9.-]*"|[a-z0-9][a-z0-9.-]* is reporting)').map(m, m.split(' ')[1].replace('"', ''))
    unrecorded: true
    says: it names no cause, but its trouble began with this node's
    rank: 40

  - from: ClusterOperator
    description: A failing pod of the cluster's network or DNS, which began to fail shortly before.
    to: Pod
    where: >-
      target.metadata.namespace in ['openshift-ovn-kubernetes', 'openshift-sdn', 'openshift-multus', 'openshift-dns', 'openshift-ingress']
      && targetHealth in ['crashing', 'image', 'config']
    coincides: 1h
    says: it names no cause, but its trouble began soon after the network's
    rank: 41

  - &member
    from: MachineConfigPool
    description: Its nodes that are degraded.
    with:
      pools: MachineConfigPool
      nodes: { kind: Node, selector: "self.?spec.nodeSelector" }
    let:
      # A node that several pools select is the master pool's if it can be, and the worker pool's last.
      rivals: >-
        pools.filter(p, p.metadata.name != self.metadata.name && self.metadata.name != 'master'
          && (p.metadata.name == 'master' || self.metadata.name == 'worker'))
      members: nodes.filter(n, !rivals.exists(p, selects(p.?spec.nodeSelector, n))).map(n, n.metadata.name)
    if: "!self.?spec.paused.orValue(false)"
    to: { kind: Node, name: members }
    where: target.annotation('machineconfiguration.openshift.io/state') in ['Degraded', 'Unreconcilable']
    sharesBlame: ifLast
    propagates: true
  - { <<: *member, description: Its nodes that are unwell in any other way., where: "true", rank: 11 }
  - <<: *member
    description: Its nodes that are being updated.
    where: >-
      target.annotation('machineconfiguration.openshift.io/currentConfig') != target.annotation('machineconfiguration.openshift.io/desiredConfig')
      || target.annotation('machineconfiguration.openshift.io/currentImage') != target.annotation('machineconfiguration.openshift.io/desiredImage')
    evenIfWell: true
    propagates: false
    rank: 12
  - from: MachineConfigPool
    description: A node that it names, where no node was recorded.
    to:
      kind: Node
      name: text.findAll('\\bNode [a-z0-9][a-z0-9.-]* is reporting').map(m, m.split(' ')[1])
    unrecorded: true
    sharesBlame: ifLast
    rank: 13
