apiVersion: uplevel/v1
kind: Rules
rules:
  - name: pools-before-level
    description: The master pool is updated before the Cluster Version Operator reports the new version.
    for: MachineConfigPool
    with:
      cv: ClusterVersion/version
      config: { kind: MachineConfig, name: self.?status.configuration.name, optional: true }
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
      && (release != '' || rollingAtLevel || doneBeforeLevel)
    then: "release != '' ? release == cluster.to : !rollingAtLevel && !neverStarted"
    message: >-
      the ClusterVersion reported {{ cluster.to }} complete while the {{ self.metadata.name }} pool was still on
      {{ self.status.configuration.name }}{{ release != '' ? ' of ' + release : '' }}
      (Updated={{ updated.status }}, Updating={{ updating.status }},
      {{ self.status.updatedMachineCount }} of {{ self.status.machineCount }} nodes on its target config)
    blame: self

  - name: max-unavailable
    description: An update takes no more of a pool's nodes down at once than its maxUnavailable.
    for: MachineConfigPool
    with:
      pools: MachineConfigPool
      nodes: { kind: Node, selector: self.?spec.nodeSelector }
    let:
      # The worker selector also matches the nodes of custom pools and schedulable masters.
      members: >-
        nodes.filter(n, self.metadata.name != 'worker'
          || !pools.exists(p, p.metadata.name != 'worker' && selects(p.?spec.nodeSelector, n)))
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
    blame: self
