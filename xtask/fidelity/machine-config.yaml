# What `cargo xtask fidelity DIR` compares with the real traces in DIR/machine-config. Every file in
# this folder is a family, is named after its folder of traces, and has this format.
#
# A view reduces each object to a history: the states of some fields, in order and without repeats.
# A state reads `field=value field=value`, sorted by field. A field that is absent, null or empty is
# left out, a state with no fields is `unset`, and a deleted object's last state is `deleted`.
# Objects with the same history count once, so the two sides may differ in names and in size.
#
# number: REGEX       Each match becomes #1, #2 and so on, in order of appearance in its history.
# replace:            Then each `text`, a regex, becomes its `with`.
# views:
#   NAME:
#     kind:           The objects' kind.
#     cluster:        `hub`, the default, or `guest`, whose real trace is TRACE.guest.jsonl.
#     name:           Only the objects whose name matches this regex.
#     having:         Only the histories with a state that matches this regex.
#     perCondition:   If true, each condition has its own history. Fields are then read from the
#                     condition, states start with `Type: `, and a removed one is `Type: absent`.
#     fields:         A JSONPath (RFC 9535) for each name. Several values are sorted and joined.
#     compare:        Any of these. `sequence` and `states` suit only what timing cannot change.
#       sequence        Both sides have the same histories.
#       order           Each modelled history is a real one, perhaps with states left out.
#       states          Both sides reach the same states.
#       known           The models reach no state that the real controllers do not.
#       start, end      Both sides start, or end, in the same states.
# scenarios:
#   - real:           The trace, without `.jsonl`.
#     case:           The folder in tests/recordings. `--run CASE=FOLDER` takes a fresh run instead.
#     from, until:    Only the part of the run from the start of one step to the start of another.
#     views:          The views to compare.
#     accept:         As below, for this scenario alone.
# accept:
#   - view:           The view in which a difference may show.
#     difference:     A regex for its line, such as `end, only real: ready=3`.
#     why:            The reason to live with it.
#
# `--show` prints the histories of both sides, and `--only TEXT` chooses scenarios.

number: 'rendered-[a-z]+-[0-9a-f]+'
replace:
  - { text: '\b(master|worker)-\d+', with: NODE }
  # The daemon is scripted in the traces, and gives another reason than the sandbox's.
  - { text: 'is reporting: ".*"', with: "is reporting: REASON" }

views:
  pool-conditions:
    kind: MachineConfigPool
    perCondition: true
    fields: &condition { status: $.status, reason: $.reason, text: $.message }
    compare: [sequence]

  # Which configs a pool names while it says Updated or Updating. The pool's status is stale for a
  # moment after a new config is rendered, which is what misleads a naive wait.
  pool-phases:
    kind: MachineConfigPool
    fields:
      spec: $.spec.configuration.name
      status: $.status.configuration.name
      updated: $.status.conditions[?@.type=='Updated'].status
      updating: $.status.conditions[?@.type=='Updating'].status
    compare: [sequence]

  pool-progress:
    kind: MachineConfigPool
    fields:
      machines: $.status.machineCount
      updated: $.status.updatedMachineCount
      ready: $.status.readyMachineCount
      degraded: $.status.degradedMachineCount
    compare: [order, start, end]

  pool-unavailable:
    kind: MachineConfigPool
    fields:
      updated: $.status.conditions[?@.type=='Updated'].status
      unavailable: $.status.unavailableMachineCount
    compare: [start, end]

  # What the node controller, the daemon and the drain controller say to one another.
  node-handshake:
    kind: Node
    fields:
      current: &current $.metadata.annotations['machineconfiguration.openshift.io/currentConfig']
      desired: &desired $.metadata.annotations['machineconfiguration.openshift.io/desiredConfig']
      state: &state $.metadata.annotations['machineconfiguration.openshift.io/state']
      drainAsked: $.metadata.annotations['machineconfiguration.openshift.io/desiredDrain']
      drainApplied: $.metadata.annotations['machineconfiguration.openshift.io/lastAppliedDrain']
      cordoned: $.spec.unschedulable
    compare: [sequence]

  node-taint:
    kind: Node
    fields:
      desired: *desired
      taint: &taint $.spec.taints[?@.key=='UpdateInProgress'].effect
    compare: [sequence]

  node-reboot:
    kind: Node
    fields:
      state: *state
      cordoned: $.spec.unschedulable
      ready: $.status.conditions[?@.type=='Ready'].status
    compare: [order, end]

  worker-pool-conditions:
    kind: MachineConfigPool
    name: ^worker$
    perCondition: true
    fields: *condition
    compare: [sequence]

  worker-pool-stuck:
    kind: MachineConfigPool
    name: ^worker$
    fields:
      spec: $.spec.configuration.name
      status: $.status.configuration.name
      updated: $.status.conditions[?@.type=='Updated'].status
      updating: $.status.conditions[?@.type=='Updating'].status
      degraded: $.status.degradedMachineCount
    compare: [end]

  worker-pool-unavailable:
    kind: MachineConfigPool
    name: ^worker$
    fields: { unavailable: $.status.unavailableMachineCount }
    compare: [end]

  workers-untouched:
    kind: Node
    name: ^worker-
    fields: { current: *current, desired: *desired, state: *state, taint: *taint }
    compare: [sequence]

  # A node that the pool has not reached yet keeps its taint.
  workers-waiting:
    kind: Node
    name: ^worker-
    having: taint=
    fields: { taint: *taint }
    compare: [order]

scenarios:
  - real: healthy
    case: openshift
    views: [pool-conditions, pool-phases, pool-progress, pool-unavailable, node-handshake, node-taint, node-reboot]

  - real: worker-paused
    case: fault-worker-pool-paused
    views: [worker-pool-conditions, worker-pool-stuck, worker-pool-unavailable, workers-untouched]

  # A worker turns Degraded: over a changed file in the trace, and over its drain in the sandbox.
  - real: node-degraded
    case: fault-pdb-blocks-drain
    views: [worker-pool-conditions, worker-pool-stuck, workers-waiting]

  # A worker stays cordoned: from the start in the trace, and after its own update in the sandbox.
  - real: worker-cordoned-beforehand
    case: fault-node-left-cordoned
    views: [worker-pool-stuck, worker-pool-unavailable]

accept:
  - view: pool-conditions
    difference: &render "only modelled: RenderDegraded: status=False$"
    why: The render controller writes this condition, and the traces' scripted one does not.
  - view: worker-pool-conditions
    difference: *render
    why: The render controller writes this condition, and the traces' scripted one does not.
