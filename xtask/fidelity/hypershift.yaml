# What `cargo xtask fidelity DIR` compares with the real traces in DIR/hypershift. The top of
# machine-config.yaml describes the format.
#
# In the traces, the NodePool controller, Cluster API and the in-place upgrader are real. A script
# played the HostedCluster controller, the Agent provider, the kubelets and the daemon, so what those
# write is compared only where a real controller passes it on.

number: '\b4\.\d+\.\d+'
replace:
  - { text: '[\w./-]+/ocp-release:', with: "IMAGE:" }
  - { text: '\bworkers-[a-z0-9-]+', with: NAME }
  - { text: '\b[0-9a-f]{8}\b', with: HASH }
  # HyperShift drops the `.0` of the sandbox's first release.
  - { text: 'supported is: "4\.\d+"', with: 'supported is: "#1"' }
  - { text: 'is in progress: Writing image to disk', with: is in progress }
  # The scripted provider gives a reason when it is ready. Without one, Cluster API writes `Ready`.
  - { text: AgentConditionTrue, with: Ready }
  - { text: ': \n', with: "\n" }

views:
  pool-conditions:
    kind: NodePool
    perCondition: true
    fields: { status: $.status, reason: $.reason, text: $.message }
    compare: [known, start, end]

  # The two conditions that sum up Machines turn once for each Machine, as timing allows.
  pool-order:
    kind: NodePool
    perCondition: true
    having: ^(Updating|Valid|Reached|Ready|Supported)
    fields: &reason { status: $.status, reason: $.reason }
    compare: [order]

  # The version moves only at the end, in a write that still says that the pool is updating.
  pool-version:
    kind: NodePool
    fields:
      version: $.status.version
      updating: $.status.conditions[?@.type=='UpdatingVersion'].status
    compare: [sequence]

  # Whether the pool is Ready with each number of nodes.
  pool-size:
    kind: NodePool
    fields:
      nodes: $.status.replicas
      ready: $.status.conditions[?@.type=='Ready'].status
    compare: [order, start, end]

  pool-refusal:
    kind: NodePool
    perCondition: true
    having: ^ValidReleaseImage
    fields: { status: $.status, reason: $.reason, text: $.message }
    compare: [states, end]

  machine-phases:
    kind: Machine
    fields: { phase: $.status.phase, version: $.spec.version }
    compare: [order, end]

  machine-conditions:
    kind: Machine
    perCondition: true
    fields: *reason
    compare: [known]

  machine-without-host:
    kind: Machine
    having: NoSuitableAgents
    fields:
      phase: $.status.phase
      infrastructure: $.status.conditions[?@.type=='InfrastructureReady'].reason
      node: $.status.conditions[?@.type=='NodeHealthy'].status
      why: $.status.conditions[?@.type=='NodeHealthy'].message
    compare: [end]

  # A node has no config of its own until its first update.
  node-config:
    kind: Node
    cluster: guest
    fields:
      current: $.metadata.annotations['machineconfiguration.openshift.io/currentConfig']
      desired: $.metadata.annotations['machineconfiguration.openshift.io/desiredConfig']
    compare: [sequence]

scenarios:
  - real: a-replace-healthy
    case: replace-pool
    from: upgrade node pool
    views: [pool-conditions, pool-order, pool-version, pool-size, machine-phases, machine-conditions]
    accept:
      - view: pool-conditions
        difference: only modelled.*reason=(Deleted|Deleting)
        why: These last for a moment. The real controller missed them here, and wrote them in d-replace-z-stream.

  - real: b-inplace-healthy
    case: hypershift
    from: upgrade node pool
    until: scale node pool by -1
    views: [pool-conditions, pool-order, pool-version, pool-size, machine-phases, machine-conditions, node-config]
    accept:
      - { view: machine-conditions, difference: only modelled.*reason=(NodeNotHealthy|NodeNotReady|NotReady), why: &reboot The trace's scripted nodes stay Ready through their reboots. Other traces have these states. }
      - { view: pool-conditions, difference: only modelled.*reason=NodeConditionsFailed, why: *reboot }

  - real: c-scale-down-up
    case: hosted-only
    from: scale node pool by -1
    views: [pool-conditions, pool-order, pool-version, pool-size, machine-phases, machine-conditions]

  # The pool asks for a minor that its control plane has not reached, and gets it later.
  - real: h-both-at-once
    case: pool-ahead
    views: [pool-refusal, pool-version, node-config]

  - real: n-no-spare-host
    case: fault-hosts-stuck-provisioning
    views: [machine-without-host]

accept:
  - view: machine-conditions
    difference: only modelled.*reason=DrainingNode
    why: Cluster API writes this only while pods are left, and in the traces a drain ends within one pass.
