# yaml-language-server: $schema=../schemas/links.json
apiVersion: uplevel/v1
kind: Links
description: Pods, and the workloads that run them.
health:
  - &stuck
    for: Pod
    name: image
    let: &pod
      running: "!(self.?status.phase.orValue('') in ['Succeeded', 'Failed'])"
      main: self.?status.containerStatuses.orValue([])
      containers: self.?status.initContainerStatuses.orValue([]) + main
      # A crashing container reads as running between its back-offs.
      failing: >-
        containers.filter(c, !c.?ready.orValue(false)
          && (!(c.?state.waiting.reason.orValue('') in ['', 'ContainerCreating', 'PodInitializing'])
              || (c.?restartCount.orValue(0) > 1 && c.?lastState.terminated.exitCode.orValue(0) != 0
                  && c.?state.terminated.exitCode.orValue(1) != 0)))
      reason: "size(failing) == 0 ? '' : failing[0].?state.waiting.reason.orValue('failing')"
      restarts: failing[0].?restartCount.orValue(0)
      exit: failing[0].?lastState.terminated.orValue({})
      lastWords: >-
        [exit.?message.orValue(''), failing[0].?state.waiting.message.orValue('')].map(m, m.trim()).filter(m, m != '')
      ready: string(size(main.filter(c, c.?ready.orValue(false)))) + '/' + string(size(main)) + ' ready'
      unready: "[self.condition('Ready').lastTransitionTime, self.metadata.?creationTimestamp.orValue('')]"
      ended: containers.filter(c, c.?state.terminated.exitCode.orValue(0) != 0)
    unwell: running && reason in ['ErrImagePull', 'ImagePullBackOff', 'InvalidImageName', 'ErrImageNeverPull', 'ImageInspectError']
    since: unready
    says: >-
      {{ ready }}; container {{ failing[0].name }} is {{ reason }} after {{ restarts }} restarts{{
        exit.?reason.orValue('') == 'OOMKilled' ? ', and was killed for lack of memory' : '' }}{{
        size(log) > 0 ? '; its log ends: ' + log.join(' | ') : size(lastWords) > 0 ? ': ' + lastWords[0].split('\n').last().value() : '' }}
    evidence: "{{ lastWords.join('\\n') }}"
    events: [Failed, FailedToRetrieveImagePullSecret, InspectFailed, ErrImageNeverPull]
    remedy: Check that the image exists, and that this node may reach its registry with the pod's pull secrets.

  - <<: *stuck
    name: config
    unwell: running && reason.endsWith('Error')
    remedy: Correct the container's command, or the Secret or ConfigMap that the message names.

  - <<: *stuck
    name: crashing
    unwell: running && reason != ''
    # Without a readiness probe it turns Ready at each start, so its restarts are the better clock.
    since: "[self.?status.startTime.orValue(''), now - duration(string(restarts * 6) + 'm')]"
    events: [Unhealthy, FailedPostStartHook]
    remedy: >-
      {{ exit.?reason.orValue('') == 'OOMKilled' ? "Raise the container's memory limit." : "Read the container's previous log." }}

  - for: Pod
    name: unschedulable
    let: *pod
    unwell: running && self.condition('PodScheduled').status == 'False'
    since: unready + [self.condition('PodScheduled').lastTransitionTime]
    tolerate: 5m
    says: "{{ describe(self.condition('PodScheduled')) }}"
    events: [FailedScheduling]
    remedy: >-
      {{ self.condition('PodScheduled').reason == 'SchedulingGated' ? 'Find the controller that should remove its scheduling gates.'
        : "Make room on a node, or relax the pod's requests, affinity or tolerations." }}

  - for: Pod
    name: unready
    with:
      node: { kind: Node, name: "self.?spec.nodeName.orValue('')", optional: true }
    let: *pod
    # One whose node is away is not to blame for that.
    unwell: >-
      running && self.condition('Ready').status != 'True' && !has(self.metadata.deletionTimestamp)
      && (node == null || node.condition('Ready').status == 'True')
    since: unready
    tolerate: 5m

  - for: Pod
    let: *pod
    says: >-
      {{ self.?status.phase.orValue('') == 'Failed' ? describe(['has failed', self.status.?reason.orValue(''), self.status.?message.orValue('')]
          + ended.map(c, 'container ' + c.name + ' exited with ' + string(c.state.terminated.exitCode)
            + ' (' + c.state.terminated.?reason.orValue('Error') + ')'
            + (has(c.state.terminated.message) ? ': ' + c.state.terminated.message.trim().split('\n').last().value() : '')))
        : describe(self.condition('PodScheduled').status == 'False' ? [self.condition('PodScheduled')] : [ready, self.condition('Ready')]) }}
    evidence: "{{ ended.map(c, c.state.terminated.?message.orValue('')) }}"

  - &workload
    for: Deployment
    with:
      pods: { kind: Pod, namespace: self.metadata.namespace, selector: "self.?spec.selector" }
    let: &deployment
      wanted: self.?spec.replicas.orValue(0)
      updated: self.?status.updatedReplicas.orValue(0)
      available: self.?status.availableReplicas.orValue(0)
      stuck: self.conditionsWith('ReplicaFailure=True Progressing=False')
    # One that is short only because a node is rebooting, or a pod is starting, is not unwell.
    unwell: size(stuck) > 0 || (available < wanted && (size(pods) == 0 || 'FailedCreate' in warnings))
  - &counts
    for: Deployment
    let: *deployment
    says: >-
      {{ describe([string(available) + ' of ' + string(wanted) + ' pods are available, and ' + string(updated) + ' are up to date']
        + (stuck + ['']).slice(0, 1)) }}
  - { <<: *workload, for: StatefulSet }
  - { <<: *counts, for: StatefulSet }
  - <<: *workload
    for: DaemonSet
    let: &daemons
      wanted: self.?status.desiredNumberScheduled.orValue(0)
      updated: self.?status.updatedNumberScheduled.orValue(0)
      available: self.?status.numberAvailable.orValue(0)
      stuck: "[]"
  - { <<: *counts, for: DaemonSet, let: *daemons }

  - for: ReplicaSet.apps
    unwell: self.condition('ReplicaFailure').status == 'True'
    says: "{{ describe(self.condition('ReplicaFailure')) }}"
  - for: ReplicaSet.apps
    says: "{{ self.?status.readyReplicas.orValue(0) }} of {{ self.?spec.replicas.orValue(0) }} pods are ready"

  - for: Job.batch
    name: failed
    unwell: self.condition('Failed').status == 'True'
    says: "{{ describe(self.condition('Failed')) }}"
    sharesBlame: true
    remedy: Read the logs of the Job's pods, if they are still there.
  - for: Job.batch
    unwell: "!has(self.status.completionTime) && 'FailedCreate' in warnings"
  - for: Job.batch
    says: "{{ self.?status.active.orValue(0) }} pods are active, and {{ self.?status.failed.orValue(0) }} have failed"

  - for: PodDisruptionBudget
    unwell: "false"
  - for: PodDisruptionBudget
    says: >-
      allows {{ self.?status.disruptionsAllowed.orValue(0) }} disruptions: {{ self.?status.currentHealthy.orValue(0) }} pods
      are healthy, and it needs {{ self.?status.desiredHealthy.orValue(0) }}
    sharesBlame: true
    remedy: Add a replica, or relax the budget, so that one pod may be evicted.

  - for: HorizontalPodAutoscaler.autoscaling
    let:
      stopped: self.conditionsWith('AbleToScale=False ScalingActive=False').filter(c, c.reason != 'ScalingDisabled')
    unwell: size(stopped) > 0
    since: stopped[0].lastTransitionTime
    says: "{{ describe(stopped[0]) }}"

links:
  - &pods
    from: Deployment
    description: Its pods.
    to: { kind: Pod, namespace: self.metadata.namespace, selector: "self.?spec.selector" }
    propagates: true
  - { <<: *pods, from: StatefulSet }
  - { <<: *pods, from: DaemonSet }
  - { <<: *pods, from: ReplicaSet.apps }
  - { <<: *pods, from: PodDisruptionBudget, propagates: false }

  - from: Deployment
    description: A revision whose pods cannot be created.
    to: { kind: ReplicaSet.apps, namespace: self.metadata.namespace, selector: "self.?spec.selector" }
    where: target.condition('ReplicaFailure').status == 'True'
    rank: 9

  - from: Job.batch
    description: Its pods, while it runs.
    if: health != 'failed'
    to: &ofJob { kind: Pod, namespace: self.metadata.namespace }
    where: target.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'Job' && o.name == self.metadata.name)
    propagates: true

  - from: Job.batch
    description: The last of its pods, once it has failed.
    with:
      pods: *ofJob
    let:
      own: pods.filter(p, p.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'Job' && o.name == self.metadata.name))
    if: health == 'failed' && size(own) > 0
    to: Pod
    ref: own.sortBy(p, p.metadata.?creationTimestamp.orValue('')).last().value().metadata.name
    evenIfWell: true

  - from: HorizontalPodAutoscaler.autoscaling
    description: The workload that it scales.
    ref: self.spec.scaleTargetRef
    rank: 11
    missing: true

  - from: Pod
    description: Its node, if that is down.
    if: "!(self.?status.phase.orValue('') in ['Succeeded', 'Failed'])"
    to: { kind: Node, name: "self.?spec.nodeName.orValue('')" }
    where: >-
      targetHealth == 'down' || (targetHealth == 'no-network' && health == '' && !self.spec.?hostNetwork.orValue(false))
    rank: 5
    propagates: true

  - from: Pod
    description: The nodes that it cannot be placed on, if they are down, cordoned or under pressure.
    if: health == 'unschedulable'
    to: Node
    where: >-
      (targetHealth in ['down', 'no-network'] && text.matches('not-ready|unreachable|network-unavailable'))
      || (targetHealth == 'impaired' && text.matches('-pressure|network-unavailable'))
      || (target.?spec.unschedulable.orValue(false) && text.matches('were unschedulable|kubernetes.io/unschedulable'))
    rank: 11

  - from: Pod
    description: The Secrets that it should pull its image with, if the kubelet cannot find them.
    if: health == 'image' && text.contains('retrieve some image pull secrets')
    to:
      kind: Secret
      name: text.find('image pull secrets \\([^)]*').split('(')[1].split(', ')
    missing: true
    unrecorded: true

  - from: Pod
    description: A Secret that lacks a key which it reads.
    if: health == 'config'
    to: Secret
    ref: text.findAll("couldn't find key \\S+ in Secret [a-z0-9./-]+").map(m, m.split('/').last().value())
    evenIfWell: true
    unrecorded: true
    sharesBlame: always

  - from: Pod
    description: A ConfigMap that lacks a key which it reads.
    if: health == 'config'
    to: ConfigMap
    ref: text.findAll("couldn't find key \\S+ in ConfigMap [a-z0-9./-]+").map(m, m.split('/').last().value())
    evenIfWell: true
    unrecorded: true
    sharesBlame: always

  - from: Pod
    description: The Service that gives a StatefulSet's pods their names, if it crashes on such a name.
    with:
      services: { kind: Service, namespace: self.metadata.namespace }
    if: health == 'crashing' && size(services) > 0 && has(self.spec.subdomain) && text.contains('.' + self.spec.subdomain)
    to: { kind: Service, name: self.spec.subdomain }
    where: "false"
    missing: true

  - from: Pod
    description: An API that this release removed, and that its service account had been calling.
    let:
      account: "'system:serviceaccount:' + self.metadata.namespace + ':' + self.spec.?serviceAccountName.orValue('default')"
    if: health in ['crashing', 'unready']
    to: APIRequestCount.apiserver.openshift.io
    where: >-
      target.status.?last24h.orValue([]).exists(hour, hour.?byNode.orValue([]).exists(node,
        node.?byUser.orValue([]).exists(user, user.username == account)))
    sharesBlame: always
