# yaml-language-server: $schema=../schemas/rules.json
apiVersion: uplevel/v1
kind: Rules
vars:
  updateStall: 30m
  installStall: 60m
  failingTolerance: 20m
  refusalTolerance: 1m
rules:
  - name: update-progresses
    description: An update keeps making progress. A changing message, or a counter that rises and falls, does not count.
    for: ClusterVersion/version
    with:
      operators: ClusterOperator
      masters: { kind: Node, selector: node-role.kubernetes.io/master }
      arbiters: { kind: Node, selector: node-role.kubernetes.io/arbiter }
      nodes: Node
      pool: { kind: MachineConfigPool, name: "'master'", optional: true }
      arbiter: { kind: MachineConfigPool, name: "'arbiter'", optional: true }
      sets: DaemonSet
      earlierSets: { kind: DaemonSet, before: true }
    let:
      started: self.status.history[0].startedTime
      updated: operators.filter(o, o.versionOf('operator') == cluster.to)
      # The configs that the control plane's pools have taken, or are taking, in this update.
      configs: >-
        [pool, arbiter].filter(p, p != null && (p.condition('Updating').status == 'True'
            || p.condition('Updated').lastTransitionTime > started))
          .map(p, p.?spec.configuration.name.orValue('-'))
      # A node's drain and its reboot each count, since either can take a long time.
      masterSteps: >-
        (masters + arbiters).map(n, size(configs.filter(c,
            n.annotation('machineconfiguration.openshift.io/lastAppliedDrain').endsWith(c)))
          + (n.annotation('machineconfiguration.openshift.io/currentConfig') in configs ? 1 : 0)).sum()
      # On a large cluster one DaemonSet can take longer than the whole allowance.
      unchanged: earlierSets.map(d, d.metadata.uid + string(d.metadata.generation))
      pods: >-
        sets.filter(d, d.metadata.namespace.startsWith('openshift-')
            && d.?status.observedGeneration.orValue(0) == d.metadata.generation
            && !(d.metadata.uid + string(d.metadata.generation) in unchanged))
          .map(d, d.?status.updatedNumberScheduled.orValue(0)).sum()
    # A hosted cluster with no nodes never completes, and is not expected to.
    if: cluster.phase == 'updating' && size(operators) > 0 && (cluster.topology != 'External' || size(nodes) > 0)
    progress: "[int(timestamp(started)), size(updated), masterSteps, pods]"
    within: ${updateStall}
    since: >-
      [started, pool.condition('Updating').lastTransitionTime]
      + updated.map(o, o.condition('Progressing').lastTransitionTime)
      + masters.map(n, n.condition('Ready').lastTransitionTime)
    diagnose: true
    message: >-
      the update to {{ cluster.to }} has stalled with {{ size(updated) }} of {{ size(operators) }}
      operators updated: {{ self.condition('Progressing').message }}

  - name: install-progresses
    description: During an install, more operators or nodes keep becoming available.
    for: ClusterVersion/version
    with:
      operators: ClusterOperator
      nodes: Node
    let:
      up: operators.filter(o, o.condition('Available').status == 'True')
    if: >-
      cluster.phase == 'installing' && size(operators) > 0
      && (cluster.topology != 'External' || size(nodes) > 0)
    progress: size(up) + size(nodes)
    within: ${installStall}
    since: >-
      [self.?metadata.creationTimestamp.orValue('')] + up.map(o, o.condition('Available').lastTransitionTime)
      + nodes.map(n, n.?metadata.creationTimestamp.orValue(''))
    diagnose: true
    message: >-
      the install has stalled with {{ size(up) }} of {{ size(operators) }} operators available:
      {{ self.condition('Progressing').message }}

  - name: version-not-failing
    description: An installed cluster does not report Failing for long. It is normal during an install, and briefly during an update.
    for: ClusterVersion/version
    with:
      operators: ClusterOperator
      nodes: Node
    let:
      # A guest's operators want two nodes, and its pool may have been scaled below that.
      cramped: cluster.topology == 'External' && size(nodes) < 2 && (size(nodes) == 1 || size(run.requests) > 0)
      failing: self.condition('Failing')
      # The condition can outlive its cause by minutes.
      stale: >-
        failing.reason.startsWith('ClusterOperator') && size(operators) > 0
        && operators.all(o, o.condition('Available').status == 'True' && o.condition('Degraded').status != 'True'
             && (cluster.phase == 'settled' || o.versionOf('operator') != cluster.from))
    if: self.?status.history.orValue([]).exists(h, h.state == 'Completed') && !cramped
    always: failing.status != 'True' || stale
    tolerate: ${failingTolerance}
    warnAfter: ${warnAfter}
    since: failing.lastTransitionTime
    diagnose: true
    message: "Failing=True ({{ failing.reason }}): {{ failing.message }}"

  - name: version-not-slow
    description: The Cluster Version Operator does not report that an operator is slow to update.
    for: ClusterVersion/version
    always: self.condition('Failing').reason != 'SlowClusterOperator'
    tolerate: 1m
    since: self.condition('Failing').lastTransitionTime
    severity: warning
    diagnose: true
    message: "{{ self.condition('Failing').message }}"

  - name: request-accepted
    description: The cluster accepts the release that was requested.
    for: ClusterVersion/version
    let:
      accepted: self.condition('ReleaseAccepted')
      # Before 4.10 there is no ReleaseAccepted, and a refusal is a history entry that fails.
      failed: >-
        self.condition('Failing').status == 'True' && self.condition('Failing').reason in
          ['ImageVerificationFailed', 'UpdatePayloadRetrievalFailed', 'UpgradePreconditionCheckFailed']
      invalid: self.condition('Invalid').status == 'True'
      refusal: "invalid ? self.condition('Invalid') : failed ? self.condition('Failing') : accepted"
      # The last update's own gate can stay closed for minutes, and opens by itself.
      refused: >-
        invalid || failed || (accepted.status == 'False' && !accepted.message.contains('UpdateInProgress')
          && !accepted.message.contains('ClusterVersionUpdating'))
      # A request that the spec held already changes nothing, and its refusal is the old one.
      repeated: >-
        run.requests.exists(r, r.action == 'upgrade' && r.object.kind == 'ClusterVersion'
          && r.generation == before.metadata.generation && r.generation == self.metadata.generation)
      # An earlier attempt's refusal stays up until this run's request has been looked at.
      leftOver: >-
        run.planned && before.condition(refusal.type) == refusal
        && (self.metadata.generation == before.metadata.generation
            || self.status.?observedGeneration.orValue(0) < self.metadata.generation)
    if: "!run.steps.exists(s, s.expectsRefusal)"
    always: "!refused || (leftOver && !repeated)"
    tolerate: ${refusalTolerance}
    since: refusal.lastTransitionTime
    halts: true
    diagnose: true
    message: "the request was refused ({{ refusal.reason }}): {{ refusal.message }}"

  - name: no-risk-accepted
    description: The cluster does not begin an update in spite of a known risk, or of a check that it was forced past.
    for: ClusterVersion/version
    let:
      risks: self.?status.history[?0].acceptedRisks.orValue('')
      # Every update that the update service does not list gets one of these notes, as in any disconnected lab.
      known: risks.split('\n').filter(line, !line.matches('^$|:$|"NoChannel"|"UnknownUpdate"'))
    onChange: >-
      size(known) == 0 || oldSelf.?status.history.orValue([]).exists(h,
        h.image == self.status.history[0].image && h.?acceptedRisks.orValue('') == risks)
    severity: warning
    message: "began the update to {{ cluster.to }} with these risks: {{ known.join(' ') }}"

  - &observed
    name: generation-observed
    description: The Cluster Version Operator observes each change to the spec. That can take minutes when it is idle.
    for: ClusterVersion/version
    if: has(self.status) && has(self.metadata.generation) && cluster.phase != 'installing'
    always: self.status.?observedGeneration.orValue(0) >= self.metadata.generation
    tolerate: 15m
    message: generation {{ self.metadata.generation }} has not been observed; the last was {{ self.status.observedGeneration }}

  - <<: *observed
    name: install-observes-generation
    description: The Cluster Version Operator observes a change to the spec during an install. A healthy one may not until its pass ends.
    # A new target waits for the end of the install.
    if: has(self.status) && has(self.metadata.generation) && cluster.phase == 'installing' && !has(self.spec.desiredUpdate)
    severity: warning

  - name: history-consistent
    description: The history agrees with the desired release, and the observed generation is not ahead of the spec.
    for: ClusterVersion/version
    let:
      history: self.?status.history.orValue([])
      faults: >-
        (self.status.?desired.image.orValue('') == history[0].image ? [] : ['the desired image is not the newest entry'])
        + (history[0].state != 'Completed' || has(history[0].completionTime) ? [] : ['a Completed entry has no completion time'])
        + (size(history) < 2 || has(history[1].completionTime) ? [] : ['the entry before the newest was never closed'])
        + (!has(self.metadata.generation) || self.status.?observedGeneration.orValue(0) <= self.metadata.generation
             ? [] : ['the observed generation is ahead of the spec'])
    if: size(history) > 0
    always: size(faults) == 0
    message: "{{ faults }}"

  - name: history-kept
    description: A completed update stays in the history, and the cluster stays Available.
    for: ClusterVersion/version
    let:
      last: oldSelf.status.history[0]
      kept: >-
        self.?status.history.orValue([]).exists(h, h.image == last.image && h.state == 'Completed')
    if: oldSelf.?status.history[?0].state.orValue('') == 'Completed'
    onChange: kept && (oldSelf.condition('Available').status != 'True' || self.condition('Available').status == 'True')
    message: "{{ kept ? 'Available fell' : 'the Completed entry was lost' }} after {{ last.version }} had completed"

  - name: operators-before-level
    description: The ClusterVersion reports an install or update as complete only after every operator reports the new version.
    for: ClusterVersion/version
    with:
      operators: ClusterOperator
    let:
      install: oldSelf.condition('Available').status != 'True'
      managed: >-
        operators.filter(o, !self.spec.?overrides.orValue([]).exists(x,
          x.unmanaged && x.kind == 'ClusterOperator' && x.name == o.metadata.name))
      # An add-on's operator has versions of its own, which the history never held.
      late: >-
        managed.filter(o, o.versionOf('operator') != cluster.to
          && (install ? o.versionOf('operator') == '' : self.status.history.exists(h, h.version == o.versionOf('operator'))))
    if: >-
      size(operators) > 0 && cluster.phase == 'settled' && cluster.to != ''
      && oldSelf.?status.history[?0].state.orValue('') == 'Partial'
      && oldSelf.status.history[0].image == self.status.history[0].image
    onChange: size(late) == 0
    message: >-
      {{ cluster.to }} was reported complete without {{ late.map(o, o.metadata.name) }}{{
      install && has(self.metadata.generation) && self.metadata.generation > 1
        ? '; overrides that were cleared during the install may not have been acted on' : '' }}
