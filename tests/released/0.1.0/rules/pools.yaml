# yaml-language-server: $schema=../schemas/rules.json
apiVersion: uplevel/v1
kind: Rules
vars:
  poolStall: 60m
rules:
  - name: pools-before-level
    description: The master pool is updated before the Cluster Version Operator reports the new version.
    for: MachineConfigPool
    with:
      cv: ClusterVersion/version
      config: { kind: MachineConfig, name: "self.?status.configuration.name", optional: true }
    let:
      update: cv.status.history[0]
      release: config.annotation('machineconfiguration.openshift.io/release-image-version')
      updated: self.condition('Updated')
      updating: self.condition('Updating')
      # Captures seldom hold MachineConfigs, and 4.6 does not label them with a release. The
      # conditions' times then tell a late pool from one that a later MachineConfig rolled.
      rollingAtLevel: >-
        updating.status == 'True' && updating.lastTransitionTime != ''
        && timestamp(updating.lastTransitionTime) < timestamp(update.completionTime)
      doneBeforeLevel: >-
        updated.status == 'True' && updated.lastTransitionTime != ''
        && timestamp(updated.lastTransitionTime) <= timestamp(update.completionTime)
      # A z-stream may render the same config again; a new minor cannot.
      neverStarted: >-
        doneBeforeLevel && timestamp(updated.lastTransitionTime) < timestamp(update.startedTime)
        && isVersion(cluster.from) && version(cluster.from).minor != version(cluster.to).minor
    # Worker pools may finish later.
    if: >-
      (self.metadata.name == 'master'
       || selects('operator.machineconfiguration.openshift.io/required-for-upgrade', self))
      && self.?status.machineCount.orValue(0) > 0
    when: >-
      cluster.phase == 'settled' && size(cv.status.history) > 1
      && (release != '' || rollingAtLevel || neverStarted
          || (doneBeforeLevel && timestamp(updated.lastTransitionTime) >= timestamp(update.startedTime)))
    then: "release != '' ? release == cluster.to : !rollingAtLevel && !neverStarted"
    message: >-
      the ClusterVersion reported {{ cluster.to }} complete while the {{ self.metadata.name }} pool was still on
      {{ self.status.configuration.name }}{{ release != '' ? ' of ' + release : '' }}
      (Updated={{ updated.status }}, Updating={{ updating.status }},
      {{ self.status.updatedMachineCount }} of {{ self.status.machineCount }} nodes on its target config)

  - name: max-unavailable
    description: An update takes no more of a pool's nodes down at once than its maxUnavailable.
    for: MachineConfigPool
    with:
      pools: MachineConfigPool
      nodes: { kind: Node, selector: "self.?spec.nodeSelector" }
    let:
      # A node that several pools select is the master pool's if it can be, and the worker pool's last.
      rivals: >-
        pools.filter(p, p.metadata.name != self.metadata.name
          && (p.metadata.name == 'master' || self.metadata.name == 'worker'))
      members: nodes.filter(n, !rivals.exists(p, selects(p.?spec.nodeSelector, n)))
      # A node that an administrator cordoned, or that failed by itself, is not the update's doing.
      down: >-
        members.filter(n,
          n.annotation('machineconfiguration.openshift.io/currentConfig')
            != n.annotation('machineconfiguration.openshift.io/desiredConfig')
          && (n.?spec.unschedulable.orValue(false) || n.condition('Ready').status != 'True'))
      # Nodes already taken stay down when the limit is lowered or the pool shrinks.
      limit: >-
        math.greatest(1,
          share(self.?spec.maxUnavailable.orValue(1), size(members)),
          share(before.?spec.maxUnavailable.orValue(1), before.?status.machineCount.orValue(0)))
    if: size(nodes) > 0
    always: size(down) <= limit
    message: >-
      {{ size(down) }} nodes of the {{ self.metadata.name }} pool are down for an update at once, and
      maxUnavailable allows {{ limit }}: {{ down.map(n, n.metadata.name) }}

  - name: pool-progresses
    description: A pool that is rolling keeps finishing nodes.
    for: MachineConfigPool
    with:
      nodes: { kind: Node, selector: "self.?spec.nodeSelector" }
    # A pool also reads Updating when a node is merely cordoned or not ready.
    if: >-
      self.condition('Updating').status == 'True' && size(nodes) > 0 && cluster.phase != 'installing'
      && self.?spec.configuration.name != self.?status.configuration.name
    progress: "[self.status.?observedGeneration.orValue(0), self.status.?updatedMachineCount.orValue(0)]"
    within: ${poolStall}
    since: "[self.condition('Updating').lastTransitionTime] + nodes.map(n, n.condition('Ready').lastTransitionTime)"
    diagnose: true
    message: the rollout has stalled at {{ self.status.updatedMachineCount }} of {{ self.status.machineCount }} nodes

  - name: pool-not-degraded
    description: A pool does not stay Degraded.
    for: MachineConfigPool
    if: cluster.phase != 'installing'
    always: self.condition('Degraded').status != 'True'
    tolerate: 10m
    since: self.condition('Degraded').lastTransitionTime
    halts: true
    diagnose: true
    message: >-
      degraded, with {{ self.status.degradedMachineCount }} of {{ self.status.machineCount }} nodes:
      {{ self.condition('RenderDegraded').message }}{{ self.condition('NodeDegraded').message }}

  - &pause
    name: pool-takes-release
    description: A pool that the suite did not pause takes the release that the run asked for.
    for: MachineConfigPool
    let:
      paused: self.?spec.paused.orValue(false) && self.?status.machineCount.orValue(0) > 0
      pending: self.condition('Updated').status == 'False'
      requests: run.requests.filter(r, r.action == 'upgrade' && r.object.kind == 'ClusterVersion')
      bySuite: >-
        run.requests.exists(r, r.action == 'patch' && r.object.kind == 'MachineConfigPool'
          && r.object.name == self.metadata.name
          && (type(r.patch) == list ? r.patch.exists(op, op.path == '/spec/paused') : r.patch.?spec.paused.orValue(false)))
    if: size(requests) > 0 && !bySuite && !requests.exists(r, 'paused-pools' in r.allow)
    always: "!(paused && pending && (cluster.phase == 'settled' || self.metadata.name == 'master'))"
    halts: true
    message: is paused, so it will never take {{ cluster.to }}; {{ self.status.updatedMachineCount }} of {{ self.status.machineCount }} nodes have

  - <<: *pause
    name: pool-not-paused
    description: No pool is paused while there is an update for it, in a run that asked for none.
    if: size(run.steps) == 0 && size(run.requests) == 0
    always: "!(paused && (pending || cluster.phase == 'updating'))"
    halts: false
    severity: warning
    message: >-
      is paused, so it will not take {{ cluster.phase == 'updating' ? cluster.to : 'its new config' }}
      until it is unpaused

  - name: pool-nodes-alike
    description: The nodes of a pool that reports done run the same system. In a z-stream nothing else shows a straggler.
    for: MachineConfigPool
    with:
      nodes: { kind: Node, selector: "self.?spec.nodeSelector" }
    let:
      done: >-
        nodes.filter(n, n.?status.nodeInfo.osImage.orValue('').contains('CoreOS') && isVersion(n.status.nodeInfo.kubeletVersion)
          && n.annotation('machineconfiguration.openshift.io/currentConfig') == self.?status.configuration.name.orValue('-')
          && n.annotation('machineconfiguration.openshift.io/desiredConfig') == self.status.configuration.name)
      kubelet: done.map(n, version(n.status.nodeInfo.kubeletVersion)).max()
      # A build is named after its version and date, so the newest sorts last.
      system: done.filter(n, version(n.status.nodeInfo.kubeletVersion) == kubelet).map(n, n.status.nodeInfo.osImage).max()
      behind: done.filter(n, version(n.status.nodeInfo.kubeletVersion) != kubelet || n.status.nodeInfo.osImage != system)
    if: self.condition('Updated').status == 'True' && cluster.phase != 'installing' && size(done) > 1
    always: size(behind) == 0
    tolerate: 10m
    since: behind.map(n, n.condition('Ready').lastTransitionTime)
    message: >-
      reported done on {{ system }} with kubelet {{ kubelet }}, but
      {{ behind.map(n, n.metadata.name + ' runs ' + n.status.nodeInfo.osImage + ' with ' + n.status.nodeInfo.kubeletVersion) }}
    blame: behind
