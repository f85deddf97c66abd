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
      && self.condition('ValidReleaseImage').status != 'False' && self.condition('ReconciliationActive').status != 'False'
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
    let:
      valid: self.condition('ValidReleaseImage')
      trouble: "valid.status == 'False' ? valid : self.condition('UpdatingVersion')"
    # In a run, a refusal counts once it speaks of a change that was made since the run began.
    if: >-
      !run.steps.exists(s, s.expectsRefusal)
      && (!run.planned || trouble.?observedGeneration.orValue(self.metadata.generation) > before.metadata.generation)
    always: valid.status != 'False' && self.condition('UpdatingVersion').reason != 'InplaceUpgradeFailed'
    tolerate: 2m
    since: trouble.lastTransitionTime
    diagnose: true
    message: "{{ trouble.type }}=False ({{ trouble.reason }}): {{ trouble.message }}"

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
    if: size(rollouts) > 0 && self.condition('ReconciliationActive').status != 'False'
    # The last number counts old nodes leaving.
    progress: "[self.metadata.generation, size(renewed), size(renewed) - size(nodes)]"
    within: ${nodePoolStall}
    since: rollouts.map(c, c.lastTransitionTime) + nodes.map(n, n.condition('Ready').lastTransitionTime)
    diagnose: true
    message: >-
      the rollout has stalled at {{ self.status.version }}, with {{ self.?status.replicas.orValue(0) }} of
      {{ self.spec.replicas }} nodes: {{ self.condition('Ready').message }}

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
