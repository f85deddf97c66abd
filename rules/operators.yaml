# yaml-language-server: $schema=../schemas/rules.json
apiVersion: uplevel/v1
kind: Rules
vars:
  operatorTolerance: 20m
  operatorFlaps: 5
  # As in `oc adm upgrade status`.
  warnAfter: 5m
rules:
  - &health
    name: operator-available
    description: An operator is not unavailable for long. Short outages are normal while nodes reboot.
    for: ClusterOperator
    with:
      cv: { kind: ClusterVersion, name: "'version'", optional: true }
      nodes: Node
    let:
      installed: cv == null || cv.?status.history.orValue([]).exists(h, h.state == 'Completed')
      overridden: >-
        cv != null && cv.spec.?overrides.orValue([]).exists(x,
          x.unmanaged && x.kind == 'ClusterOperator' && x.name == self.metadata.name)
      # A guest's operators want two nodes, and its pool may have been scaled below that.
      cramped: cluster.topology == 'External' && size(nodes) < 2 && (size(nodes) == 1 || size(run.requests) > 0)
    if: installed && !overridden && !cramped
    always: self.condition('Available').status == 'True'
    tolerate: ${operatorTolerance}
    warnAfter: ${warnAfter}
    since: self.condition('Available').lastTransitionTime
    halts: true
    diagnose: true
    message: "not available ({{ self.condition('Available').reason }}): {{ self.condition('Available').message }}"

  - <<: *health
    name: operator-not-degraded
    description: An operator is not Degraded for long.
    always: self.condition('Degraded').status != 'True'
    since: self.condition('Degraded').lastTransitionTime
    message: "degraded ({{ self.condition('Degraded').reason }}): {{ self.condition('Degraded').message }}"

  - name: operator-at-target
    description: Once an update is complete, every operator of the release reports its version.
    for: ClusterOperator
    with:
      cv: ClusterVersion/version
    let:
      reported: self.versionOf('operator')
      # An add-on's operator has versions of its own.
      ofRelease: >-
        cv.status.history.exists(h, h.version == reported)
        || (reported != '' && self.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'ClusterVersion'))
    if: >-
      cluster.phase == 'settled' && cv.condition('Progressing').status != 'True' && ofRelease
      && !cv.spec.?overrides.orValue([]).exists(x, x.unmanaged && x.name.startsWith(self.metadata.name))
    always: reported == cluster.to
    tolerate: 10m
    since: cv.status.history[0].?completionTime.orValue('')
    halts: true
    diagnose: true
    message: reports {{ reported }}, although the cluster has completed {{ cluster.to }}

  - name: operator-settles
    description: Once the pools have updated in an upgrade step, no operator stays Progressing.
    for: ClusterOperator
    with:
      pools: MachineConfigPool
    if: >-
      cluster.phase == 'settled' && pools.all(p, p.condition('Updating').status != 'True')
      && run.steps.exists(s, s.cluster == cluster.name && s.?object.kind.orValue('') == 'ClusterVersion')
    always: self.condition('Progressing').status != 'True'
    tolerate: ${operatorTolerance}
    halts: true
    diagnose: true
    message: "still Progressing ({{ self.condition('Progressing').reason }}): {{ self.condition('Progressing').message }}"

  - name: operator-steady
    description: An operator does not flap between healthy and unhealthy while every node is Ready and schedulable.
    for: ClusterOperator
    with:
      nodes: Node
    if: >-
      cluster.phase != 'installing'
      && nodes.all(n, !n.?spec.unschedulable.orValue(false) && n.condition('Ready').status == 'True')
    always: self.condition('Degraded').status != 'True' && self.condition('Available').status != 'False'
    spells: ${operatorFlaps}
    within: 15m
    message: >-
      turned unhealthy more than {{ vars.operatorFlaps }} times, last with:
      {{ self.condition(self.condition('Degraded').status == 'True' ? 'Degraded' : 'Available').message }}
