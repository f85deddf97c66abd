# yaml-language-server: $schema=../../schemas/rules.json
apiVersion: uplevel/v1
kind: Rules
description: Whether this is a release that the cluster should be asked for, and a time to ask.
preflight:
  - name: update-running
    description: No install or upgrade is unfinished, and the spec holds nobody else's request for another release.
    upgrades: [ClusterVersion]
    require: cluster.phase == 'settled'
    message: is still {{ cluster.phase }} {{ cluster.to }}
    remedy: &wait Wait until it has finished. `uplevel check` says why, if it is stuck.
  - name: update-running
    upgrades: [HostedCluster]
    require: "!upgrade.underWay"
    message: is still on its way to {{ self.?status.version.history[?0].version.orValue('its first release') }}
    remedy: *wait
  - name: update-running
    upgrades: [NodePool]
    # A paused pool says that it is updating as soon as it is asked to.
    if: "!(upgrade.ownRequest && self.metadata.uid in upgrade.paused)"
    require: self.condition('UpdatingVersion').status != 'True'
    message: has {{ describe(self.condition('UpdatingVersion')) }}
    remedy: *wait
  - name: update-running
    if: upgrade.pending != '' && !upgrade.ownRequest
    require: >-
      upgrade.pending == upgrade.image
      || (upgrade.to != '' && isVersion(upgrade.pending) && version(upgrade.pending) == version(upgrade.to))
    message: has somebody else's request for {{ upgrade.pending }}, which this would overwrite
    remedy: Ask whoever made that request, and then let it run or take it back.

  - name: skipped-minor
    description: The release is at most one minor version ahead.
    upgrades: [ClusterVersion, HostedCluster, Node]
    require: upgrade.minors <= 1
    message: would skip a minor, from {{ upgrade.from }} to {{ upgrade.to }}; upgrade through each in turn
    remedy: Upgrade to the next minor version first.
  - name: skipped-minor
    upgrades: &planes [ClusterVersion, HostedCluster]
    require: "!upgrade.forced || upgrade.to != ''"
    severity: warning
    message: >-
      is forced to an image of unknown version, so nothing checks that it neither skips a minor nor goes back;
      say which it is with --to

  - name: downgrade
    description: >-
      The release is not older than the present one, unless it is the previous release and of the same minor version.
      A nightly counts as older only than a later nightly or a later minor version.
    let:
      <<: &refusable
        # An unforced step that expects a refusal is a test of the cluster's own checks.
        ours: upgrade.forced || !upgrade.expectsRefusal
      from: version(upgrade.from)
      to: version(upgrade.to)
      wayBack: >-
        upgrade.previous != '' && version(upgrade.previous).kubernetes == from.kubernetes && version(upgrade.previous) < from
      # A nightly's version does not say which z-stream it follows.
      comparable: upgrade.from.contains('-0.') || !upgrade.to.contains('-0.')
    if: ours && upgrade.from != '' && upgrade.to != '' && (upgrade.kind != 'Node' || (upgrade.asked && to.kubernetes != from.kubernetes))
    require: >-
      to.kubernetes != from.kubernetes ? to.kubernetes > from.kubernetes
        : !comparable || to >= from || (wayBack && version(upgrade.previous) == to)
    message: >-
      would downgrade, from {{ upgrade.from }} to {{ upgrade.to }}{{ wayBack ? '; it can go back only to ' + upgrade.previous : '' }}
    remedy: Choose a later version.

  - name: version-mismatch
    description: The cluster does not list the image under another version, and its tag names no other minor version.
    upgrades: *planes
    let:
      <<: &updates
        <<: *refusable
        status: "upgrade.kind == 'ClusterVersion' ? target.?status.orValue({}) : target.?status.version.orValue({})"
        offered: status.?availableUpdates.orValue([])
        history: status.?history.orValue([])
        risky: >-
          status.?conditionalUpdates.orValue([]).filter(u, !u.?conditions.orValue([]).exists(c, c.type == 'Recommended' && c.status == 'True'))
      listed: >-
        (offered + history + risky.map(u, u.release))
          .filter(r, r.?image.orValue('') == upgrade.image && isVersion(r.?version.orValue(''))).map(r, r.version)
      mistagged: >-
        upgrade.tag != '' && version(upgrade.tag).major == version(upgrade.to).major && version(upgrade.tag).minor != version(upgrade.to).minor
      actual: "size(listed) > 0 ? listed[0] : mistagged ? upgrade.tag : upgrade.to"
    if: ours && upgrade.image != '' && upgrade.to != ''
    require: version(actual) == version(upgrade.to)
    message: would get {{ actual }} from {{ upgrade.image }}, not {{ upgrade.to }}; correct --to or --to-image

  # A signature is for a digest. A cluster that was itself installed from a tag is left to answer for itself.
  - name: unforced-tag
    description: The image is a digest or is on offer, unless `force` is set or the cluster was installed from a tag.
    upgrades: [ClusterVersion]
    let: *updates
    if: >-
      !upgrade.forced && !upgrade.expectsRefusal && upgrade.image != ''
      && size(history) > 0 && history[size(history) - 1].?image.orValue('').contains('@')
    require: upgrade.image.contains('@') || offered.exists(r, r.?image.orValue('') == upgrade.image)
    message: cannot verify {{ upgrade.image }}, which is a tag; give its digest, or set `force`

  - name: not-recommended
    description: The release is not a conditional update that the cluster advises against.
    upgrades: *planes
    let:
      <<: *updates
      same: >-
        risky.filter(u, u.release.?image.orValue('?') == upgrade.image || u.release.?version.orValue('?') == upgrade.to)
      verdicts: same[0].?conditions.orValue([]).filter(c, c.type == 'Recommended')
      risks: >-
        size(verdicts) > 0 ? verdicts.map(c, c.?message.orValue('') + ' (' + c.?reason.orValue('') + ')')
          : same[0].?risks.orValue([]).map(r, r.?message.orValue('') + ' (' + r.name + ')')
    require: size(same) == 0
    warnIf: "!upgrade.asked"
    message: "does not recommend {{ same[0].release.?version.orValue(upgrade.image) }}: {{ risks.join('; ') }}"
    remedy: Choose a recommended release, or accept the risk by allowing this check.

  - name: unsupported-version
    description: The HyperShift operator lists the release's minor version as supported.
    upgrades: [HostedCluster]
    if: has(upgrade.supported) && upgrade.to != ''
    require: upgrade.supported.exists(minor, version(minor).kubernetes == version(upgrade.to).kubernetes)
    message: "cannot run {{ upgrade.to }}: the HyperShift operator supports {{ upgrade.supported }}; upgrade that first"
    remedy: Upgrade the HyperShift operator first.

  - name: gates
    description: No gate is closed before a minor upgrade, and no overrides are set. Before a z-stream upgrade, a closed gate is a warning.
    upgrades: *planes
    let: &gate
      gate: "target.condition(upgrade.kind == 'ClusterVersion' ? 'Upgradeable' : 'ClusterVersionUpgradeable')"
      said: gate.reason + ' ' + gate.message
      unchecked: upgrade.forced && upgrade.to == ''
      applies: upgrade.minors > 0 || unchecked
      hint: "unchecked ? '; `force` would waive that for an image of unknown version, so say which it is with --to' : ''"
      acknowledged: has(upgrade.gates) && size(upgrade.gates.due) == 0
      parts: gate.message.split('\n* ')
      reasons: >-
        (size(parts) > 1 && parts[0].contains('multiple reasons: ') ? parts[0].split('multiple reasons: ')[1] : gate.reason).split(',')
      # The newest releases give no list of reasons, so their messages must do.
      items: "size(parts) > 1 ? parts.slice(1, size(parts)) : parts"
      cleared: "['An update is already in progress'] + (acknowledged ? upgrade.gates.cleared.filter(text, text != '') : [])"
      # Every update closes a gate behind itself, which opens unaided.
      closed: >-
        gate.status == 'False'
        && !reasons.all(r, r in ['UpdateInProgress', 'ClusterVersionUpdating'] || (r == 'AdminAckRequired' && acknowledged))
        && !items.all(item, cleared.exists(text, item.startsWith(text)))
    require: "!closed"
    warnIf: "!applies && !said.contains('ClusterVersionOverridesSet')"
    # Up to 4.15, a pool that is rolling closes a gate.
    transient: said.contains('PoolUpdating')
    message: has {{ describe(gate) }}{{ hint }}
    remedy: &open Do what the message asks. `oc adm upgrade` shows when the gate has opened.
  # The ClusterVersion copies an operator's gate only every few minutes.
  - name: gates
    upgrades: *planes
    for: ClusterOperator
    with:
      cv: { kind: ClusterVersion, name: "'version'", optional: true }
    let: *gate
    if: >-
      applies && !closed && self.condition('Upgradeable').status == 'False'
      && !(cv != null && cv.spec.?overrides.orValue([]).exists(x, x.unmanaged && x.kind == 'ClusterOperator' && x.name == self.metadata.name))
    require: "false"
    transient: "true"
    optional: true
    message: has {{ describe(self.condition('Upgradeable')) }}{{ hint }}
    remedy: *open
  - name: gates
    upgrades: *planes
    let: *gate
    if: applies && has(upgrade.gates)
    require: acknowledged
    blame: upgrade.gates.list
    message: >-
      asks for {{ upgrade.gates.due }}{{ upgrade.asked ? '' : "; add that to the step's `acknowledge`" }}{{ hint }}
    remedy: Read what the gate is about, and then set its key to "true" in the ConfigMap openshift-config/admin-acks.
