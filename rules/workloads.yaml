# yaml-language-server: $schema=../schemas/rules.json
apiVersion: uplevel/v1
kind: Rules
vars:
  # Other pods crash for their owners' reasons. Hosted control planes count whatever their namespace.
  platformNamespaces: ^(openshift-.*|kube-system|hypershift)$
  # Catalogs and debug pods are known to restart on healthy clusters.
  restartingNamespaces: ^openshift-(marketplace|operators|must-gather-.*|debug-.*)$
  workloadStall: 15m
rules:
  - name: no-crash-loops
    description: No platform container stays in a crash loop.
    for: Pod
    let: &pod
      platform: >-
        (self.metadata.namespace.matches(vars.platformNamespaces) && !self.metadata.namespace.matches(vars.restartingNamespaces))
        || self.label('hypershift.openshift.io/hosted-control-plane') != ''
      containers: self.?status.initContainerStatuses.orValue([]) + self.?status.containerStatuses.orValue([])
      # A crashing container reads as running between its back-offs.
      crashing: >-
        containers.filter(c, !c.ready && c.?state.terminated.exitCode.orValue(1) != 0
          && (c.?state.waiting.reason.orValue('') == 'CrashLoopBackOff'
              || (c.restartCount >= 3 && c.?lastState.terminated.exitCode.orValue(0) != 0 && self.status.phase != 'Failed')))
    if: cluster.phase != 'installing' && has(self.status) && platform
    always: size(crashing) == 0
    tolerate: 15m
    since: self.condition('Ready').lastTransitionTime
    diagnose: true
    message: container {{ crashing[0].name }} is crash-looping, after {{ crashing[0].restartCount }} restarts

  - name: no-lasting-crash-loops
    description: No platform container ends in a crash loop that its restart count shows to be old. Without a readiness probe, such a container turns Ready at each start.
    for: Pod
    let:
      <<: *pod
      age: now - timestamp(self.status.startTime)
      # Back-off is at most five minutes, so a looping container is waiting, or crashed only just now.
      active: >-
        containers.filter(c, c.restartCount >= 10 && (c.?state.waiting.reason.orValue('') == 'CrashLoopBackOff'
          || (c.restartCount >= 30 && c.?state.terminated.exitCode.orValue(1) != 0 && c.?lastState.terminated.exitCode.orValue(0) != 0
              && has(c.lastState.terminated.finishedAt) && now - timestamp(c.lastState.terminated.finishedAt) < duration('7m'))))
      # It has looped for much of its life, or has restarted far more often than a healthy one ever does.
      looping: >-
        active.filter(c, age < duration(string(c.restartCount * 30) + 'm')
          || (c.restartCount >= 250 && c.?state.waiting.message.orValue('').contains(' 5m0s')))
    if: >-
      cluster.phase != 'installing' && self.?status.startTime.hasValue() && platform
      && !(self.status.?phase.orValue('') in ['Succeeded', 'Failed']) && containers.exists(c, c.restartCount >= 10)
    atEnd: size(looping) == 0
    diagnose: true
    message: container {{ looping[0].name }} has restarted {{ looping[0].restartCount }} times in {{ age.getHours() }} hours, and is still crashing

  - name: few-restarts
    description: No platform container fails more than three times in one upgrade.
    for: Pod
    let: *pod
    if: >-
      cluster.phase != 'installing' && containers.exists(c, c.restartCount > 3) && platform
    always: >-
      containers.all(c, c.?lastState.terminated.exitCode.orValue(0) == 0 || c.restartCount - 3 <=
        (before.?status.containerStatuses.orValue([]) + before.?status.initContainerStatuses.orValue([]))
          .filter(b, b.name == c.name).map(b, b.restartCount).sum())
    severity: warning
    message: "restarts over three times: {{ containers.filter(c, c.restartCount > 3).map(c, c.name) }}"

  - name: crashes-do-not-recur
    description: No platform container enters CrashLoopBackOff repeatedly. Without a readiness probe, such a container looks healthy between crashes.
    for: Pod
    let: *pod
    if: cluster.phase != 'installing' && containers.exists(c, c.restartCount > 0) && platform
    always: "!containers.exists(c, c.?state.waiting.reason.orValue('') == 'CrashLoopBackOff')"
    spells: 7
    within: 45m
    message: "keeps crashing: {{ containers.filter(c, c.restartCount > 0).map(c, c.name) }}"

  # OpenShift's operators answer for its workloads. On plain Kubernetes nothing else does.
  - &stall
    name: deployment-progresses
    description: On plain Kubernetes, a platform Deployment that lacks pods or is rolling out keeps making progress.
    for: Deployment
    with:
      versions: ClusterVersion
      pods: { kind: Pod, namespace: self.metadata.namespace, selector: "self.?spec.selector" }
    let:
      <<: &dating
        running: pods.filter(p, !(p.?status.phase.orValue('') in ['Succeeded', 'Failed']))
        conditions: self.?status.conditions.orValue([])
        # The conditions of a workload that has just lost a pod are as old as its last rollout, and date nothing.
        dated: running.exists(p, p.condition('Ready').status != 'True') || conditions.exists(c, c.status == 'False' || c.type == 'ReplicaFailure')
        advanced: "[]"
        short: available < wanted
      advanced: conditions.map(c, c.?lastUpdateTime.orValue(''))
      wanted: self.?spec.replicas.orValue(1)
      updated: self.?status.updatedReplicas.orValue(0)
      available: self.?status.availableReplicas.orValue(0)
      rolling: "!self.?spec.paused.orValue(false) && (updated < wanted || self.?status.replicas.orValue(0) > updated)"
      # A small cluster may never have had room for every replica, and is none the worse for it.
      short: >-
        available < wanted
        && (run.planned || self.condition('Available').status != 'True' || available < before.?status.availableReplicas.orValue(0))
    if: >-
      size(versions) == 0 && has(self.status) && self.metadata.namespace.matches(vars.platformNamespaces) && (short || rolling)
    progress: "[self.metadata.?generation.orValue(0), updated, available]"
    within: ${workloadStall}
    since: >-
      !dated ? [] : conditions.map(c, [c.?lastTransitionTime.orValue('')]) + [advanced]
        + running.map(p, [p.condition('Ready').lastTransitionTime, p.metadata.?creationTimestamp.orValue('')])
    diagnose: true
    message: has stalled with {{ available }} of {{ wanted }} pods available, and {{ updated }} up to date

  - <<: *stall
    name: daemon-set-progresses
    description: On plain Kubernetes, a platform DaemonSet that lacks pods or is rolling out keeps making progress.
    for: DaemonSet
    let:
      <<: *dating
      wanted: self.?status.desiredNumberScheduled.orValue(0)
      updated: self.?status.updatedNumberScheduled.orValue(0)
      available: self.?status.numberAvailable.orValue(0)
      rolling: self.?spec.updateStrategy.type.orValue('') != 'OnDelete' && updated < wanted

  - <<: *stall
    name: stateful-set-progresses
    description: On plain Kubernetes, a platform StatefulSet that lacks pods or is rolling out keeps making progress.
    for: StatefulSet
    let:
      <<: *dating
      wanted: self.?spec.replicas.orValue(1)
      updated: self.?status.updatedReplicas.orValue(0)
      available: self.?status.availableReplicas.orValue(0)
      rolling: >-
        self.?spec.updateStrategy.type.orValue('') != 'OnDelete'
        && updated < wanted - self.?spec.updateStrategy.rollingUpdate.partition.orValue(0)
