# yaml-language-server: $schema=../../schemas/rules.json
apiVersion: uplevel/v1
kind: Rules
description: What openshift/origin asks of nodes, pods and etcd.
tune:
  node-stays-ready: { severity: error }
  node-has-disk: { severity: error }
  few-restarts: { severity: error }
preflight:
  - name: unavailable-nodes
    upgrades: [ClusterVersion, HostedCluster, Node]
    for: Node
    require: self.condition('Ready').status == 'True'
    transient: "true"
    message: is not Ready, as every node must be under the strict rules
    remedy: Repair the node, or remove it from the cluster.
rules:
  - name: strict-node-goes-down-once
    description: In one upgrade, a node loses Ready once at most.
    for: Node
    let:
      upgrading: "run.planned ? run.steps.exists(s, s.action == 'upgrade' && s.cluster == cluster.name) : cluster.phase == 'updating'"
      hasBeenDown: >-
        oldSelf.condition('Ready').lastTransitionTime != before.condition('Ready').lastTransitionTime
        || oldSelf.?status.nodeInfo.bootID != before.?status.nodeInfo.bootID
    if: >-
      upgrading && before.condition('Ready').status == 'True' && oldSelf.condition('Ready').status == 'True'
      && !has(self.metadata.deletionTimestamp) && !run.requests.exists(r, r.action == 'restart')
    onChange: self.condition('Ready').status == 'True' || !hasBeenDown
    message: "lost Ready for a second time in this upgrade: {{ describe(self.condition('Ready')) }}"

  - name: strict-node-available
    description: A node is not short of disk or network for over a minute, as in `oc adm upgrade status`.
    for: Node
    let:
      impaired: self.conditionsWith('DiskPressure=True NetworkUnavailable=True')
    always: size(impaired) == 0
    tolerate: 1m
    since: impaired.map(c, c.lastTransitionTime)
    severity: warning
    message: has {{ describe(impaired) }}

  - name: strict-os-update-staged
    description: A node stages its new operating system within ten minutes. Over five is a warning, as is any delay on bare metal.
    for: Event
    optional: true
    with:
      events: { kind: Event, namespace: self.metadata.namespace }
      infrastructure: { kind: Infrastructure, name: "'cluster'", optional: true }
    let:
      staged: self.?lastTimestamp.orValue('')
      starts: >-
        events.filter(e, e.?reason.orValue('') == 'OSUpdateStarted' && e.involvedObject.name == self.involvedObject.name)
          .map(e, e.?lastTimestamp.orValue('')).filter(time, time != '' && time <= staged)
      took: timestamp(staged) - timestamp(starts.max())
    if: self.?reason.orValue('') == 'OSUpdateStaged'
    atEnd: size(starts) == 0 || took <= duration('5m')
    tolerate: 0s
    since: staged
    ignoreIf: onset == 'before'
    warnIf: took <= duration('10m') || (infrastructure != null && infrastructure.?status.platformStatus.type.orValue('') == 'BareMetal')
    blame: "{'apiVersion': 'v1', 'kind': 'Node', 'metadata': {'name': self.involvedObject.name}}"
    message: took {{ took.getSeconds() }} s to stage its new operating system

  - name: strict-containers-start
    description: A platform container waits for no other reason than that it is being created.
    for: Pod
    let:
      <<: &platform
        platform: cluster.phase != 'installing' && self.metadata.namespace.matches(vars.platformNamespaces)
      waiting: >-
        (self.?status.initContainerStatuses.orValue([]) + self.?status.containerStatuses.orValue([]))
          .filter(c, !(c.?state.waiting.reason.orValue('') in ['', 'ContainerCreating', 'PodInitializing']))
    if: platform
    always: size(waiting) == 0
    severity: warning
    message: container {{ waiting[0].name }} is waiting, for the reason {{ waiting[0].state.waiting.reason }}

  - name: strict-pods-never-return-to-pending
    description: A platform pod that has run does not go back to Pending.
    for: Pod
    let: *platform
    # A reboot starts a DaemonSet's init containers again.
    if: platform && oldSelf.?status.phase.orValue('') == 'Running' && !(self.metadata.?ownerReferences[?0].kind.orValue('') in ['DaemonSet', 'Node'])
    onChange: self.?status.phase.orValue('') != 'Pending'
    severity: warning
    message: went from Running back to Pending

  - name: strict-pods-get-their-grace
    description: A running platform pod is not deleted with a grace period of zero, unless its node has gone.
    for: Pod
    with:
      node: { kind: Node, name: "self.spec.?nodeName.orValue('')" }
    let: *platform
    if: >-
      platform && self.?status.phase.orValue('') == 'Running' && self.annotation('kubernetes.io/config.mirror') == ''
      && self.spec.?terminationGracePeriodSeconds.orValue(30) > 0 && !has(oldSelf.metadata.deletionTimestamp)
    onChange: self.metadata.?deletionGracePeriodSeconds.orValue(1) != 0
    severity: warning
    message: was deleted with no grace period

  - name: strict-generations
    description: A platform workload's generation does not pass 50, and its observed generation does not fall.
    for: "*.apps"
    except: [ReplicaSet.apps, ControllerRevision.apps]
    let:
      <<: *platform
      fell: self.?status.observedGeneration.orValue(0) < oldSelf.?status.observedGeneration.orValue(0)
    if: platform
    onChange: "!fell && (self.metadata.generation <= 50 || oldSelf.metadata.generation > 50)"
    severity: warning
    message: "{{ fell ? 'had its observed generation fall' : 'has been changed more than 50 times' }}"

  - &etcd
    name: strict-etcd-keeps-up
    description: etcd logs at most 12,000 slow requests for each four hours, and is always allowed 100.
    for: Log/etcd
    optional: true
    log: &log { namespace: openshift-etcd, selector: app=etcd, container: etcd, pattern: took too long }
    let:
      <<: &allowance
        seconds: (now - timestamp(self.since)).getSeconds()
        # A file's lines have no times, so it counts as four hours.
        allowed: "seconds == 0 ? rate : [100, rate * seconds / 14400].max()"
      rate: "12000"
    atEnd: self.count <= allowed
    message: "has {{ self.count }} such lines, where {{ allowed }} are allowed; the last is: {{ self.line }}"
  - <<: *etcd
    name: strict-etcd-network-keeps-up
    description: etcd logs an overloaded network at most 40,000 times for each four hours, and is always allowed 100.
    log: { <<: *log, pattern: overloaded network }
    let: { <<: *allowance, rate: "40000" }
  - name: strict-etcd-disk-keeps-up
    description: etcd logs no slow write to its disk.
    for: Log/etcd
    optional: true
    log: { <<: *log, pattern: slow fdatasync }
    atEnd: "false"
    severity: warning
    message: "has {{ self.count }} such lines; the last is: {{ self.line }}"
