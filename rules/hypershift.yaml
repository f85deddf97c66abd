apiVersion: uplevel/v1
kind: Rules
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
    always: plane.exists(v, version(pool) <= version(v))
    message: the node pool runs {{ pool }}, ahead of its control plane's {{ plane[0] }}
    blame: self

  - name: node-pool-max-unavailable
    description: A rollout takes no more of a node pool's nodes down at once than its maxUnavailable.
    for: NodePool
    with:
      nodes: { kind: Node, cluster: hosted, selector: "'hypershift.openshift.io/nodePool=' + self.metadata.name" }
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
      short: "inPlace ? rebooting.size() : wanted - (nodes.size() - down.size())"
    if: inPlace || replacing
    always: short <= limit
    message: >-
      the rollout has {{ short }} of the pool's nodes out of service, and maxUnavailable allows
      {{ limit }}: {{ down.map(n, n.metadata.name) }}
    blame: self

  - name: guest-nodes-left-alone
    description: Upgrading the hub or a hosted control plane does not roll the guest's nodes.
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
      present: nodes.map(n, n.metadata.uid + n.status.nodeInfo.kubeletVersion)
      # The autoscaler removes nodes at will, and a scale-down may still have been finishing.
      changed: >-
        has(self.spec.autoScaling) || size(earlier) > self.?spec.replicas.orValue(0) ? []
          : earlier.filter(n, !(n.metadata.uid + n.status.nodeInfo.kubeletVersion in present))
    if: controlPlaneUpdating && atRest
    always: size(rolling) == 0 && size(changed) == 0
    message: >-
      the node pool was not asked to change, yet a control-plane upgrade set it rolling:
      {{ rolling.map(t, t + '=True') + changed.map(n, n.metadata.name + ' was replaced or updated') }}
    blame: self
