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
          (n.annotation('machineconfiguration.openshift.io/currentConfig') != n.annotation('machineconfiguration.openshift.io/desiredConfig')
            || n.annotation('machineconfiguration.openshift.io/currentImage') != n.annotation('machineconfiguration.openshift.io/desiredImage'))
          && (n.?spec.unschedulable.orValue(false) || n.condition('Ready').status != 'True'))
      # Nodes already taken stay down when the limit is lowered or the pool shrinks.
      limit: >-
        math.greatest(1,
          share(self.?spec.maxUnavailable.orValue(1), size(members)),
          share(before.?spec.maxUnavailable.orValue(1), before.?status.machineCount.orValue(0)))
    # The update itself changes the spec once. After more changes, the limit may have been anything in between.
    if: size(nodes) > 0 && self.metadata.?generation.orValue(0) <= before.metadata.?generation.orValue(0) + 1
    always: size(down) <= limit
    message: >-
      {{ size(down) }} nodes of the {{ self.metadata.name }} pool are down for an update at once, and
      maxUnavailable allows {{ limit }}: {{ down.map(n, n.metadata.name) }}

  - name: max-unavailable-when-taken
    description: In a pool that was edited during the update, no node is taken beyond the maxUnavailable of that moment.
    for: Node
    with:
      pools: MachineConfigPool
      earlier: { kind: MachineConfigPool, before: true }
      nodes: Node
    let:
      taken: >-
        (self.annotation('machineconfiguration.openshift.io/currentConfig') != self.annotation('machineconfiguration.openshift.io/desiredConfig')
          || self.annotation('machineconfiguration.openshift.io/currentImage') != self.annotation('machineconfiguration.openshift.io/desiredImage'))
        && !(oldSelf.annotation('machineconfiguration.openshift.io/currentConfig') != oldSelf.annotation('machineconfiguration.openshift.io/desiredConfig')
          || oldSelf.annotation('machineconfiguration.openshift.io/currentImage') != oldSelf.annotation('machineconfiguration.openshift.io/desiredImage'))
      own: pools.filter(p, selects(p.?spec.nodeSelector, self))
      pool: (own.filter(p, p.metadata.name == 'master') + own.filter(p, p.metadata.name != 'worker') + own)[0]
      rivals: >-
        pools.filter(p, p.metadata.name != pool.metadata.name
          && (p.metadata.name == 'master' || pool.metadata.name == 'worker'))
      members: nodes.filter(n, selects(pool.spec.nodeSelector, n) && !rivals.exists(p, selects(p.?spec.nodeSelector, n)))
      busy: >-
        members.filter(n, !(n.annotation('machineconfiguration.openshift.io/state') in ['Degraded', 'Unreconcilable'])
          && (n.annotation('machineconfiguration.openshift.io/currentConfig') != n.annotation('machineconfiguration.openshift.io/desiredConfig')
            || n.annotation('machineconfiguration.openshift.io/currentImage') != n.annotation('machineconfiguration.openshift.io/desiredImage')))
      generation: pool.metadata.?generation.orValue(0)
      limit: math.greatest(1, share(pool.?spec.maxUnavailable.orValue(1), size(members)))
      # Until the controller has observed a new limit, it may act on the old one.
      edited: >-
        pool.?status.observedGeneration.orValue(0) == generation
        && earlier.exists(p, p.metadata.name == pool.metadata.name && p.metadata.?generation.orValue(0) + 1 < generation)
    if: self.annotation('machineconfiguration.openshift.io/currentConfig') != ''
    onChange: "!(taken && size(own) > 0 && edited) || size(busy) <= limit"
    blame: pool
    message: >-
      {{ self.metadata.name }} was taken for an update, which makes {{ size(busy) }} in the {{ pool.metadata.name }} pool,
      and maxUnavailable allows {{ limit }}: {{ busy.map(n, n.metadata.name) }}

  - name: pool-progresses
    description: During a pool's rollout, more nodes keep finishing their update.
    for: MachineConfigPool
    with:
      nodes: { kind: Node, selector: "self.?spec.nodeSelector" }
      master: { kind: MachineConfigPool, name: "'master'", optional: true }
    let:
      # A new OS image can roll out with no new config.
      rolling: >-
        self.?spec.configuration.name != self.?status.configuration.name
        || nodes.exists(n, n.annotation('machineconfiguration.openshift.io/currentImage') != n.annotation('machineconfiguration.openshift.io/desiredImage'))
      waitsForMasters: self.metadata.name == 'arbiter' && master != null && master.condition('Updating').status == 'True'
    # A pool also reads Updating when a node is merely cordoned or not ready.
    if: >-
      self.condition('Updating').status == 'True' && size(nodes) > 0 && cluster.phase != 'installing'
      && rolling && !waitsForMasters
    progress: "[self.status.?observedGeneration.orValue(0), self.status.?updatedMachineCount.orValue(0)]"
    within: ${poolStall}
    since: "[self.condition('Updating').lastTransitionTime] + nodes.map(n, n.condition('Ready').lastTransitionTime)"
    diagnose: true
    message: the rollout has stalled at {{ self.status.updatedMachineCount }} of {{ self.status.machineCount }} nodes

  - name: pool-not-degraded
    description: A pool does not stay Degraded.
    for: MachineConfigPool
    let:
      # After a failed build of the pool's OS image, Degraded itself can stay False.
      faults: >-
        ['RenderDegraded', 'ImageBuildDegraded', 'BuildFailed', 'PinnedImageSetsDegraded', 'NodeDegraded', 'Degraded']
          .map(t, self.condition(t)).filter(c, c.status == 'True')
    if: cluster.phase != 'installing'
    always: size(faults) == 0
    tolerate: 10m
    since: faults[size(faults) - 1].lastTransitionTime
    halts: true
    diagnose: true
    message: >-
      degraded, with {{ self.status.degradedMachineCount }} of {{ self.status.machineCount }} nodes: {{ faults[0].message }}

  - &pause
    name: pool-takes-release
    description: Every pool that the suite did not pause updates to the release that the run requested.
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
    description: When uplevel only watches or checks, no pool is paused while an update is waiting for it.
    if: size(run.steps) == 0 && size(run.requests) == 0
    always: "!(paused && (pending || cluster.phase == 'updating'))"
    halts: false
    severity: warning
    message: >-
      is paused, so it will not take {{ cluster.phase == 'updating' ? cluster.to : 'its new config' }}
      until it is unpaused

  - name: pool-nodes-alike
    description: All nodes of a pool that reports itself updated run the same OS image and kubelet. In a z-stream upgrade, nothing else shows that a node was left behind.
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
