# yaml-language-server: $schema=../../schemas/rules.json
apiVersion: uplevel/v1
kind: Rules
description: Whether the operators, pools and nodes could carry an upgrade through.
preflight:
  - name: unhealthy-operators
    description: No ClusterOperator is unavailable or Degraded, and the ClusterVersion is not Failing because of one.
    upgrades: [ClusterVersion, HostedCluster]
    for: ClusterOperator
    with:
      cv: { kind: ClusterVersion, name: "'version'", optional: true }
    let:
      available: self.condition('Available')
    if: cv == null || !cv.spec.?overrides.orValue([]).exists(x, x.unmanaged && x.kind == 'ClusterOperator' && x.name == self.metadata.name)
    require: available.status == 'True' && self.condition('Degraded').status != 'True'
    transient: "true"
    message: >-
      is unhealthy: {{ available.status == '' ? 'Available is not reported' : describe(available.status == 'True' ? self.condition('Degraded') : available) }}
    remedy: &diagnose Get it healthy first. `uplevel check` looks for the cause.
  - name: unhealthy-operators
    upgrades: [ClusterVersion]
    with:
      operators: ClusterOperator
    let: &failing
      failing: self.condition('Failing')
      byOperator: failing.reason.startsWith('ClusterOperator')
    if: cluster.phase == 'settled' && failing.status == 'True' && byOperator
    # Such an operator has been named already.
    require: operators.exists(o, o.condition('Available').status != 'True' || o.condition('Degraded').status == 'True')
    transient: "true"
    message: has {{ describe(failing) }}
    remedy: *diagnose

  - name: failing
    description: The ClusterVersion is not Invalid, and is not Failing for another reason.
    upgrades: [ClusterVersion]
    let:
      <<: *failing
      invalid: self.condition('Invalid').status == 'True' && !upgrade.ownRequest
    if: cluster.phase == 'settled'
    require: "!invalid && (failing.status != 'True' || byOperator)"
    transient: "!invalid"
    message: "has {{ describe(invalid ? self.condition('Invalid') : failing) }}"
    remedy: *diagnose

  - name: paused-pools
    description: No MachineConfigPool, NodePool or HostedCluster is paused, unless this suite paused it.
    upgrades: [ClusterVersion]
    for: MachineConfigPool
    require: "!self.spec.?paused.orValue(false) || self.metadata.?uid.orValue('') in upgrade.paused"
    warnIf: self.?status.machineCount.orValue(0) == 0
    message: is paused, so it would never take the release
    remedy: Set its spec.paused to false. If you mean to upgrade only the control plane, allow this check.
  - name: paused-pools
    upgrades: [HostedCluster, NodePool]
    require: self.condition('ReconciliationActive').status != 'False' || self.metadata.?uid.orValue('') in upgrade.paused
    message: has {{ describe(self.condition('ReconciliationActive')) }}
    remedy: Remove its spec.pausedUntil.

  # Any degraded pool holds the machine-config operator back, even a paused one.
  - name: degraded-pools
    description: No MachineConfigPool is Degraded or unable to build its image, and the NodePool has not stopped.
    upgrades: [ClusterVersion]
    for: MachineConfigPool
    let:
      degraded: >-
        self.conditionsWith('RenderDegraded=True ImageBuildDegraded=True BuildFailed=True PinnedImageSetsDegraded=True NodeDegraded=True Degraded=True')
    require: size(degraded) == 0
    transient: "true"
    message: has {{ describe(degraded[0]) }}
    remedy: *diagnose
  - name: degraded-pools
    upgrades: [NodePool]
    require: upgrade.stopped == ''
    transient: "true"
    message: has {{ upgrade.stopped }}
    remedy: *diagnose

  - name: unavailable-nodes
    description: >-
      Nodes that are cordoned, unready, or short of disk or network do not use up a MachineConfigPool's `maxUnavailable`.
      Fewer such nodes are a warning. Without such pools, every node is Ready.
    upgrades: [ClusterVersion]
    for: Node
    with:
      pool: { kind: MachineConfigPool, name: "drained[self.metadata.name].pool" }
      nodes: Node
    let:
      impaired: self.conditionsWith('Ready=False Ready=Unknown DiskPressure=True NetworkUnavailable=True')
      peers: >-
        nodes.filter(n, drained[?n.metadata.name].pool.orValue('') == pool.metadata.name
          && n.annotation('machineconfiguration.openshift.io/currentConfig') != '')
      idle: >-
        peers.filter(n, ['Config', 'Image'].all(part,
          n.annotation('machineconfiguration.openshift.io/current' + part) == n.annotation('machineconfiguration.openshift.io/desired' + part)))
      out: >-
        idle.filter(n, n.?spec.unschedulable.orValue(false)
          || size(n.conditionsWith('Ready=False Ready=Unknown DiskPressure=True NetworkUnavailable=True')) > 0)
      room: size(out) < share(pool.spec.?maxUnavailable.orValue(1), size(peers))
    if: >-
      cluster.phase == 'settled' && self.metadata.name in drained && !drained[self.metadata.name].paused
      && (size(impaired) > 0 || self.?spec.unschedulable.orValue(false))
    require: "!out.exists(n, n.metadata.name == self.metadata.name)"
    warnIf: room
    transient: "true"
    message: >-
      {{ size(impaired) > 0 ? 'has ' + describe(impaired[0]) : 'is cordoned' }}, so the {{ pool.metadata.name }} pool
      would update {{ room ? 'fewer nodes at a time' : 'no node' }}
    remedy: Repair or uncordon the node, or raise its pool's maxUnavailable.
  - name: unavailable-nodes
    upgrades: [HostedCluster, Node]
    for: Node
    if: "!has(self.metadata.deletionTimestamp)"
    require: "!(self.condition('Ready').status in ['False', 'Unknown'])"
    warnIf: "!upgrade.asked"
    optional: true
    message: has {{ describe(self.condition('Ready')) }}
    remedy: Repair the node, or remove it from the cluster.

  - name: budgets
    description: >-
      No PodDisruptionBudget forbids every eviction from a node that will be drained. Before a step, one that protects only
      the nodes of a paused pool is a warning.
    upgrades: [ClusterVersion, NodePool, Node]
    for: PodDisruptionBudget
    with:
      nodes: Node
      pods: { kind: Pod, namespace: self.metadata.namespace, selector: "self.?spec.selector" }
    let:
      lenient: self.spec.?unhealthyPodEvictionPolicy.orValue('') == 'AlwaysAllow'
      held: >-
        pods.filter(p, p.?status.phase.orValue('') in ['Running', 'Unknown'] && !has(p.metadata.deletionTimestamp)
          && !(p.metadata.?ownerReferences[?0].kind.orValue('') in ['DaemonSet', 'Node'])
          && !(lenient && p.condition('Ready').status != 'True') && p.spec.?nodeName.orValue('') in drained).map(p, p.spec.nodeName)
      soon: held.filter(node, !drained[node].paused)
      # An Insights archive has the budgets, and few of their pods.
      unplaced: upgrade.capture && (size(pods) == 0 || size(nodes) == 0) && self.?status.currentHealthy.orValue(0) > 0
    # A lone node is rebooted without a drain. KubeVirt's budgets allow nothing, yet turn each eviction into a migration.
    if: >-
      self.?status.disruptionsAllowed.orValue(0) == 0 && size(nodes) != 1
      && self.metadata.?ownerReferences[?0].kind.orValue('') != 'VirtualMachineInstance'
    require: size(held) == 0 && !unplaced
    warnIf: "!upgrade.asked && size(soon) == 0"
    transient: "true"
    message: >-
      allows no disruption, so {{ (soon + held + ["its pods' nodes"])[0] }} could not be
      drained{{ size(soon) == 0 && size(held) > 0 ? ' once its pool is unpaused' : '' }}
    remedy: Add a replica, get the unready ones ready, or relax the budget.

  - name: spare-hosts
    description: A node pool of the Replace type on the Agent platform has the spare host that it needs.
    upgrades: [NodePool]
    with:
      owner: { kind: HostedCluster, name: self.spec.clusterName }
      agents:
        kind: Agent
        namespace: owner.spec.?platform.agent.agentNamespace.orValue('')
        selector: self.spec.platform.?agent.agentLabelSelector.orValue({})
    # With no slack, an old node goes only after a new one has come.
    if: >-
      self.spec.?platform.type.orValue('') == 'Agent' && self.?status.replicas.orValue(0) > 0
      && self.spec.?management.upgradeType.orValue('') == 'Replace' && self.spec.management.?replace.strategy.orValue('') != 'OnDelete'
      && string(self.spec.management.?replace.rollingUpdate.maxUnavailable.orValue(0)) in ['0', '0%']
    require: >-
      agents.exists(a, !('agentMachineRef' in a.metadata.?labels.orValue({})) && a.spec.?approved.orValue(false)
        && size(a.conditionsWith('Connected=True Validated=True Bound=False')) == 3 && !a.condition('Bound').reason.startsWith('Unbinding'))
    transient: "true"
    message: >-
      replaces its nodes, but no Agent in {{ owner.spec.?platform.agent.agentNamespace.orValue('its namespace') }} is spare;
      add a host, or allow maxUnavailable
    remedy: Add a host, or set the pool's maxUnavailable to 1.

  - name: on-delete
    description: The NodePool does not have the strategy `OnDelete`, under which its rollout waits for somebody to delete its Machines.
    upgrades: [NodePool]
    require: self.spec.?management.upgradeType.orValue('') == 'InPlace' || self.spec.?management.replace.strategy.orValue('') != 'OnDelete'
    severity: warning
    message: has the strategy OnDelete, so it finishes only when somebody has deleted each of its Machines
    remedy: Delete the Machines one by one, or change the strategy to RollingUpdate.

  - name: firing-alerts
    description: No critical alert is firing, nor any other that `oc adm upgrade recommend` holds against an upgrade.
    for: Alert
    if: self.state == 'firing'
    require: >-
      self.labels.?severity.orValue('') != 'critical' && self.labels.?openShiftUpdatePrecheck.orValue('') != 'true'
      && !(self.metadata.name in ['PodDisruptionBudgetAtLimit', 'KubeContainerWaiting', 'KubeletHealthState', 'KubeNodeNotReady',
        'KubeNodeReadinessFlapping', 'KubeNodeUnreachable', 'VirtHandlerDaemonSetRolloutFailing', 'VMCannotBeEvicted'])
    warnIf: "!upgrade.asked"
    optional: true
    message: "is firing: {{ self.summary }}"
    remedy: >-
      Resolve the alert first{{ has(self.annotations.runbook_url) ? '; its runbook is ' + self.annotations.runbook_url : '.' }}

  # A capture cannot say what it left out, but no cluster lacks these.
  - &lacking
    name: unhealthy-operators
    upgrades: [ClusterVersion]
    with: { found: ClusterOperator }
    if: upgrade.capture
    require: size(found) > 0
    inconclusive: true
    message: the capture holds no ClusterOperator
  - { <<: *lacking, name: unavailable-nodes, upgrades: [ClusterVersion, Node], with: { found: Node }, message: the capture holds no Node }
  - <<: *lacking
    name: paused-pools
    with: { found: MachineConfigPool }
    if: upgrade.capture && cluster.topology != 'External'
    message: the capture holds no MachineConfigPool
  - <<: *lacking
    name: budgets
    with: { found: PodDisruptionBudget }
    if: upgrade.capture && cluster.topology != 'SingleReplica'
    message: the capture holds no PodDisruptionBudget
