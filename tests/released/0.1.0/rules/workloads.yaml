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
    description: No container of the platform stays in a crash loop.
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
    if: cluster.phase != 'installing' && has(self.status) && (size(crashing) == 0 || platform)
    always: size(crashing) == 0
    tolerate: 15m
    since: self.condition('Ready').lastTransitionTime
    diagnose: true
    message: container {{ crashing[0].name }} is crash-looping, after {{ crashing[0].restartCount }} restarts

  - name: few-restarts
    description: No container of the platform fails more than three times in one upgrade.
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
    description: No container of the platform keeps going back into back-off. With no readiness probe, it looks well in between.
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
    description: On plain Kubernetes, a Deployment of the platform that is short of pods, or is rolling, gets on with it.
    for: Deployment
    with:
      versions: ClusterVersion
    let:
      wanted: self.?spec.replicas.orValue(1)
      updated: self.?status.updatedReplicas.orValue(0)
      available: self.?status.availableReplicas.orValue(0)
      rolling: "!self.?spec.paused.orValue(false) && (updated < wanted || self.?status.replicas.orValue(0) > updated)"
    if: >-
      run.planned && size(versions) == 0 && self.metadata.namespace.matches(vars.platformNamespaces)
      && (available < wanted || rolling)
    progress: "[self.metadata.generation, updated, available]"
    within: ${workloadStall}
    diagnose: true
    message: has stalled with {{ available }} of {{ wanted }} pods available, and {{ updated }} up to date

  - <<: *stall
    name: daemon-set-progresses
    description: So does a DaemonSet.
    for: DaemonSet
    let:
      wanted: self.?status.desiredNumberScheduled.orValue(0)
      updated: self.?status.updatedNumberScheduled.orValue(0)
      available: self.?status.numberAvailable.orValue(0)
      rolling: self.?spec.updateStrategy.type.orValue('') != 'OnDelete' && updated < wanted

  - <<: *stall
    name: stateful-set-progresses
    description: So does a StatefulSet.
    for: StatefulSet
    let:
      wanted: self.?spec.replicas.orValue(1)
      updated: self.?status.updatedReplicas.orValue(0)
      available: self.?status.availableReplicas.orValue(0)
      rolling: >-
        self.?spec.updateStrategy.type.orValue('') != 'OnDelete'
        && updated < wanted - self.?spec.updateStrategy.rollingUpdate.partition.orValue(0)
