# yaml-language-server: $schema=../schemas/rules.json
apiVersion: uplevel/v1
kind: Rules
vars:
  nodePoolStall: 45m
rules:
  - name: node-pool-not-ahead
    description: A node pool never runs a newer release than its control plane.
    for: NodePool
    with:
      hosted: { kind: HostedCluster, name: self.spec.clusterName }
    let:
      pool: self.?status.version.orValue('')
      # The control plane's own history, where it is reported, moves before the guest's.
      plane: >-
        [hosted.?status.version.history[?0].version.orValue(''),
         hosted.?status.controlPlaneVersion.history[?0].version.orValue('')].filter(v, isVersion(v))
    if: isVersion(pool) && size(plane) > 0
    # A nightly sorts before the z-streams that it follows, so with one only minors compare.
    always: >-
      plane.exists(v, (pool + v).contains('-')
        ? version(pool).kubernetes <= version(v).kubernetes : version(pool) <= version(v))
    message: the node pool runs {{ pool }}, ahead of its control plane's {{ plane[0] }}

  - name: node-pool-max-unavailable
    description: A rollout takes no more of a node pool's nodes down at once than its maxUnavailable.
    for: NodePool
    with:
      nodes: { kind: Node, cluster: hosted, selector: "'hypershift.openshift.io/nodePool=' + self.metadata.name" }
      # A node gets its pool's label a moment after it has joined.
      joining: { kind: Node, cluster: hosted, selector: "!hypershift.openshift.io/nodePool" }
    let:
      wanted: self.?spec.replicas.orValue(self.?spec.autoScaling.min.orValue(0))
      inPlace: self.spec.management.upgradeType == 'InPlace'
      down: nodes.filter(n, n.?spec.unschedulable.orValue(false) || n.condition('Ready').status != 'True')
      rebooting: >-
        down.filter(n, n.annotation('machineconfiguration.openshift.io/currentConfig')
          != n.annotation('machineconfiguration.openshift.io/desiredConfig'))
      limit: >-
        inPlace
          ? math.greatest(1, share(self.?spec.management.inPlace.maxUnavailable.orValue(1), nodes.size()))
          : share(self.?spec.management.replace.rollingUpdate.maxUnavailable.orValue(0), wanted)
      # Replace may drain any number of old nodes as long as enough others serve. That cannot be
      # asked of a pool that was short to begin with, or that was resized in mid-rollout.
      replacing: >-
        self.condition('UpdatingVersion').status == 'True'
        && self.?spec.management.replace.strategy.orValue('RollingUpdate') == 'RollingUpdate'
        && self.metadata.generation <= before.metadata.generation + 1
        && before.?status.replicas.orValue(0) >= wanted
        && down.exists(n, n.?spec.unschedulable.orValue(false) && n.condition('Ready').status == 'True')
      short: "inPlace ? rebooting.size() : wanted - (nodes.size() - down.size()) - joining.size()"
    if: inPlace || replacing
    always: short <= limit
    message: >-
      the rollout has {{ short }} of the pool's nodes out of service, and maxUnavailable allows
      {{ limit }}: {{ down.map(n, n.metadata.name) }}

  # These two are apart because the first, reading only the hub, needs no margin for order.
  - name: node-pool-left-alone
    description: Upgrading the hub or a hosted control plane does not start a rollout in a node pool.
    for: NodePool
    with:
      hosted: { kind: HostedCluster, name: self.spec.clusterName }
    let: &undisturbed
      rollouts: "['UpdatingVersion', 'UpdatingConfig', 'UpdatingPlatformMachineTemplate']"
      controlPlaneUpdating: >-
        cluster.phase == 'updating'
        || (size(hosted.?status.version.history.orValue([])) > 1
            && hosted.status.version.history[0].state != 'Completed')
        || run.steps.exists(s, s.action == 'upgrade' && s.object.kind != 'NodePool')
      # A pool that somebody asked to change, now or just before, has its own reason to roll.
      atRest: >-
        self.metadata.generation == before.metadata.generation
        && before.condition('ValidReleaseImage').?observedGeneration.orValue(before.metadata.generation)
           == before.metadata.generation
        && !rollouts.exists(t, before.condition(t).status == 'True')
        && !has(self.metadata.deletionTimestamp)
      rolling: rollouts.filter(t, self.condition(t).status == 'True')
    if: controlPlaneUpdating && atRest
    always: size(rolling) == 0
    message: >-
      the node pool was not asked to change, yet a control-plane upgrade set it rolling:
      {{ rolling.map(t, t + '=True') }}

  - name: guest-nodes-left-alone
    description: Upgrading the hub or a hosted control plane does not replace or update the hosted cluster's nodes.
    for: NodePool
    with:
      hosted: { kind: HostedCluster, name: self.spec.clusterName }
      nodes: { kind: Node, cluster: hosted, selector: "'hypershift.openshift.io/nodePool=' + self.metadata.name" }
      earlier:
        kind: Node
        cluster: hosted
        selector: "'hypershift.openshift.io/nodePool=' + self.metadata.name"
        before: true
    let:
      <<: *undisturbed
      present: nodes.map(n, n.metadata.uid + n.status.nodeInfo.kubeletVersion)
      # The autoscaler removes nodes at will, and a scale-down may still have been finishing.
      changed: >-
        has(self.spec.autoScaling) || size(earlier) > self.?spec.replicas.orValue(0) ? []
          : earlier.filter(n, !(n.metadata.uid + n.status.nodeInfo.kubeletVersion in present))
    if: controlPlaneUpdating && atRest
    always: size(changed) == 0
    message: >-
      the node pool was not asked to change, yet a control-plane upgrade replaced or updated
      {{ changed.map(n, n.metadata.name) }}

  - name: node-pool-takes-release
    description: A node pool that has accepted a release starts its rollout.
    for: NodePool
    with:
      hosted: { kind: HostedCluster, name: self.spec.clusterName, optional: true }
    let:
      asked: run.requests.filter(r, has(r.release) && r.release.image == self.spec.release.image && has(r.release.version))
      known: "hosted == null ? [] : hosted.?status.version.history.orValue([]).filter(h, h.image == self.spec.release.image)"
      wanted: "size(asked) > 0 ? asked[0].release.version : size(known) > 0 ? known[0].version : ''"
      rollout: self.condition('UpdatingVersion')
    if: >-
      isVersion(wanted) && isVersion(self.?status.version.orValue('')) && rollout.reason != 'InplaceUpgradeFailed'
      && ['ValidReleaseImage', 'ValidMachineConfig', 'ReconciliationActive'].all(t, self.condition(t).status != 'False')
    # Some HyperShift operators write `unknown` while they roll, and some remove the condition when idle.
    always: version(self.status.version) == version(wanted) || !(rollout.status in ['False', ''])
    tolerate: 10m
    # One pass both accepts a release and starts to roll, so a condition as new as the spec is proof.
    since: "rollout.?observedGeneration.orValue(0) >= self.metadata.generation ? rollout.lastTransitionTime : ''"
    halts: true
    message: was asked for {{ wanted }}, but stays at {{ self.status.version }} and is not rolling

  - name: node-pool-request-accepted
    description: A node pool does not refuse its release, nor give up on its rollout.
    for: NodePool
    with:
      hosted: { kind: HostedCluster, name: self.spec.clusterName, optional: true }
    let:
      valid: self.condition('ValidReleaseImage')
      failed: "[self.condition('UpdatingVersion'), self.condition('UpdatingConfig')].filter(c, c.reason == 'InplaceUpgradeFailed')"
      trouble: "valid.status == 'False' || size(failed) == 0 ? valid : failed[0]"
      plane: hosted.?status.version.history[?0].version.orValue('')
      planeHasBegun: >-
        isVersion(plane)
        && valid.message.contains('use: "' + string(version(plane).major) + '.' + string(version(plane).minor) + '.')
      # A pool that is given a new minor together with its control plane is refused until that has it.
      early: >-
        hosted != null && valid.message.contains('the latest version supported is')
        && (planeHasBegun ? hosted.status.version.history[0].state == 'Partial'
              : hosted.condition('Progressing').status == 'True' || hosted.spec.release.image == self.spec.release.image)
    # In a run, a refusal counts once it speaks of a change or a request that was made since the run began.
    if: >-
      !run.steps.exists(s, s.expectsRefusal)
      && (!run.planned || trouble.?observedGeneration.orValue(self.metadata.generation) > before.metadata.generation
          || run.requests.exists(r, r.action == 'upgrade' && r.object.kind == self.kind && r.object.name == self.metadata.name
               && r.generation == trouble.?observedGeneration.orValue(0)))
    always: (valid.status != 'False' || early) && size(failed) == 0
    tolerate: 2m
    since: trouble.lastTransitionTime
    diagnose: true
    message: "{{ trouble.type }}=False ({{ trouble.reason }}): {{ trouble.message }}"

  - name: node-pool-valid
    description: Nothing keeps a node pool's controller from giving its nodes a config, such as a ConfigMap that is missing.
    for: NodePool
    let:
      # The controller says that an architecture is not supported of many a healthy pool, and carries on.
      stops: >-
        ['ValidMachineConfig', 'ValidTuningConfig', 'ValidPlatformImage', 'UpdateManagementEnabled', 'IgnitionEndpointAvailable']
        + (self.condition('ValidArchPlatform').message.contains('is not supported for platform') ? [] : ['ValidArchPlatform'])
      payload: self.condition('ValidGeneratedPayload')
      # A failed payload's status is empty, and every rollout passes through NotFound and no reason.
      faults: >-
        stops.map(t, self.condition(t)).filter(c, c.status == 'False'
          && c.?observedGeneration.orValue(0) >= self.metadata.?generation.orValue(0))
        + (payload.status == 'True' || payload.reason in ['', 'AsExpected', 'NotFound'] ? [] : [payload])
    # A pool that is being created waits for its control plane.
    if: self.?status.version.orValue('') != '' && !has(self.metadata.deletionTimestamp)
    always: size(faults) == 0
    tolerate: 10m
    since: faults.map(c, c.lastTransitionTime)
    halts: true
    message: "{{ faults[0].type }} has failed ({{ faults[0].reason }}): {{ faults[0].message }}"

  # When a rollout is taken back, the pool's own status says at once that it is over.
  - name: node-pool-machines-current
    description: A node pool that says it has finished goes on replacing any Machine of another release.
    for: NodePool
    with:
      machines: Machine.cluster.x-k8s.io
    let:
      idle: &idle >-
        isVersion(self.?status.version.orValue('')) && self.condition('ReconciliationActive').status != 'False'
        && ['UpdatingVersion', 'UpdatingConfig'].all(t,
             self.condition(t).status in ['False', ''] && self.condition(t).reason != 'InplaceUpgradeFailed')
      own: machines.filter(m, m.annotation('hypershift.openshift.io/nodePool') == self.metadata.namespace + '/' + self.metadata.name)
      others: own.filter(m, isVersion(m.spec.?version.orValue('')) && version(m.spec.version) != version(self.status.version))
    if: >-
      self.spec.management.upgradeType == 'Replace' && self.?spec.management.replace.strategy.orValue('') != 'OnDelete'
      && idle && size(others) > 0
    progress: "[self.metadata.?generation.orValue(0), -size(others)]"
    within: ${nodePoolStall}
    since: "[self.condition('UpdatingVersion').lastTransitionTime] + own.map(m, m.metadata.creationTimestamp)"
    diagnose: true
    message: "says that it runs {{ self.status.version }}, but keeps {{ others.map(m, m.metadata.name + ' of ' + m.spec.version) }}"

  - name: node-pool-nodes-current
    description: When an in-place node pool says that it has finished, each of its nodes runs the pool's config.
    for: NodePool
    with:
      nodes: { kind: Node, cluster: hosted, selector: "'hypershift.openshift.io/nodePool=' + self.metadata.name" }
    let:
      idle: *idle
      config: self.annotation('hypershift.openshift.io/nodePoolCurrentConfigVersion')
      # A node has no config of its own until its first update.
      others: nodes.filter(n, !(n.annotation('machineconfiguration.openshift.io/currentConfig') in ['', config]))
    if: self.spec.management.upgradeType == 'InPlace' && config != '' && idle
    always: size(others) == 0
    tolerate: 10m
    since: "[self.condition('UpdatingConfig').lastTransitionTime] + others.map(n, n.condition('Ready').lastTransitionTime)"
    halts: true
    message: >-
      says that it runs {{ self.status.version }} with the config {{ config }}, but {{ others.map(n, n.metadata.name) }}
      run another; HyperShift does not undo an in-place update, so ask for that update's release again

  - name: node-pool-progresses
    description: During a node pool's rollout, more nodes keep finishing their update.
    for: NodePool
    with:
      nodes: { kind: Node, cluster: hosted, selector: "'hypershift.openshift.io/nodePool=' + self.metadata.name" }
      earlier:
        kind: Node
        cluster: hosted
        selector: "'hypershift.openshift.io/nodePool=' + self.metadata.name"
        before: true
    let:
      boots: earlier.map(n, n.metadata.uid + n.?status.nodeInfo.bootID.orValue(''))
      renewed: nodes.filter(n, !(n.metadata.uid + n.?status.nodeInfo.bootID.orValue('') in boots))
      rollouts: "[self.condition('UpdatingVersion'), self.condition('UpdatingConfig')].filter(c, c.status in ['True', 'unknown'])"
      # A Replace pool stays Ready while a new Machine is stuck.
      unwell: "['AllNodesHealthy', 'AllMachinesReady', 'Ready'].map(t, self.condition(t)).filter(c, c.status == 'False') + rollouts"
    # With OnDelete, the pool waits for a person to delete its Machines.
    if: >-
      size(rollouts) > 0 && self.condition('ReconciliationActive').status != 'False'
      && (self.spec.management.upgradeType == 'InPlace' || self.?spec.management.replace.strategy.orValue('') != 'OnDelete')
    # The last number counts old nodes leaving.
    progress: "[self.metadata.generation, size(renewed), size(renewed) - size(nodes)]"
    within: ${nodePoolStall}
    since: rollouts.map(c, c.lastTransitionTime) + nodes.map(n, n.condition('Ready').lastTransitionTime)
    diagnose: true
    message: >-
      the rollout has stalled at {{ self.status.version }}, with {{ self.?status.replicas.orValue(0) }}{{
      has(self.spec.replicas) ? ' of ' + string(self.spec.replicas) : '' }} nodes: {{ unwell[0].message }}

  - name: node-pool-fills
    description: A node pool that has too few nodes keeps gaining nodes.
    for: NodePool
    with:
      machines: Machine.cluster.x-k8s.io
    let:
      own: machines.filter(m, m.annotation('hypershift.openshift.io/nodePool') == self.metadata.namespace + '/' + self.metadata.name)
      joined: own.filter(m, m.?status.nodeRef.hasValue()).map(m, int(timestamp(m.metadata.creationTimestamp)))
      wanted: self.?spec.replicas.orValue(self.?spec.autoScaling.min.orValue(0))
      available: self.?status.replicas.orValue(0)
      # An in-place rollout keeps every Machine, and some of their nodes down, for as long as it lasts.
      rebooting: >-
        self.spec.management.upgradeType == 'InPlace' && size(joined) >= wanted
        && ['UpdatingVersion', 'UpdatingConfig'].exists(t, !(self.condition(t).status in ['False', '']))
    if: >-
      available < wanted && !rebooting
      && !has(self.metadata.deletionTimestamp) && self.spec.?platform.type.orValue('') != 'None'
      && self.spec.?platform.ibmcloud.providerType.orValue('') != 'UPI'
      && self.condition('ReconciliationActive').status != 'False'
    progress: "[self.metadata.generation, math.greatest(joined + [0]), available]"
    within: 60m
    since: "[self.condition('Ready').lastTransitionTime] + own.map(m, m.metadata.creationTimestamp)"
    diagnose: true
    message: "stays at {{ available }} of {{ wanted }} nodes: {{ self.condition('Ready').message }}"

  - name: node-pool-skew-supported
    description: HyperShift supports the version skew between a node pool and its control plane.
    for: NodePool
    always: self.condition('SupportedVersionSkew').status != 'False'
    tolerate: 2m
    since: self.condition('SupportedVersionSkew').lastTransitionTime
    severity: warning
    message: "{{ self.condition('SupportedVersionSkew').message }}"
