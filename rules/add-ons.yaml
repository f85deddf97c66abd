# yaml-language-server: $schema=../schemas/rules.json
apiVersion: uplevel/v1
kind: Rules
description: Helm's releases, and operators that OLM installs. Their upgrades are their own, so a failure counts in any namespace.
vars:
  addOnTolerance: 20m
rules:
  - name: helm-release-deployed
    description: The newest revision of a Helm release is not left pending or failed.
    for: Secret
    selector: owner=helm
    optional: true
    with:
      revisions: { kind: Secret, namespace: self.metadata.namespace, selector: "'owner=helm,name=' + self.label('name')" }
    let:
      newest: revisions.all(r, int(r.label('version')) <= int(self.label('version')))
      created: self.metadata.?creationTimestamp.orValue('')
    atEnd: "!newest || !self.label('status').matches('^(pending-|failed)')"
    tolerate: ${addOnTolerance}
    since: created
    warnIf: onset == 'before' || (created != '' && now - timestamp(created) > duration('168h'))
    diagnose: true
    message: revision {{ self.label('version') }} of {{ self.label('name') }} is {{ self.label('status') }}

  - name: subscription-advances
    description: OLM can resolve a Subscription and carry out its install plan.
    for: Subscription.operators.coreos.com
    optional: true
    let:
      wrong: self.conditionsWith('InstallPlanFailed=True ResolutionFailed=True BundleUnpackFailed=True InstallPlanMissing=True')
    atEnd: size(wrong) == 0
    tolerate: ${addOnTolerance}
    # OLM gives ResolutionFailed no time of its own.
    since: "wrong[0].lastTransitionTime != '' ? wrong[0].lastTransitionTime : self.status.?lastUpdated.orValue('')"
    warnIf: onset == 'before'
    diagnose: true
    message: "{{ describe(wrong) }}"

  - name: operator-version-succeeds
    description: A ClusterServiceVersion ends as Succeeded, or is being replaced.
    for: ClusterServiceVersion.operators.coreos.com
    optional: true
    let:
      phase: self.?status.phase.orValue('')
      history: self.status.?conditions.orValue([])
      # OLM tries again and again, so the trouble began after the last success in its history.
      well: history.filter(c, c.?phase.orValue('') == 'Succeeded').map(c, c.?lastTransitionTime.orValue(''))
      tries: history.map(c, c.?lastTransitionTime.orValue('')).filter(t, t > ([''] + well).max())
    # A copy only repeats its original.
    if: self.label('olm.copiedFrom') == '' && self.?status.reason.orValue('') != 'Copied' && cluster.phase != 'installing'
    atEnd: phase in ['', 'Succeeded', 'Replacing']
    tolerate: ${addOnTolerance}
    since: "(tries.sort() + [self.status.?lastTransitionTime.orValue('')])[0]"
    warnIf: onset == 'before' || (cluster.phase != 'settled' && self.metadata.namespace.startsWith('openshift-'))
    diagnose: true
    message: "is {{ phase }} ({{ self.status.?reason.orValue('') }}): {{ self.status.?message.orValue('') }}"

  - name: extension-installs
    description: A ClusterExtension does not keep retrying, and is not blocked.
    for: ClusterExtension.olm.operatorframework.io
    optional: true
    let:
      progressing: self.condition('Progressing')
    atEnd: "!(progressing.reason in ['Retrying', 'Blocked'])"
    tolerate: ${addOnTolerance}
    since: progressing.lastTransitionTime
    # A retry leaves the condition True, so its time may be that of the install.
    warnIf: run.planned && onset == 'before'
    diagnose: true
    message: "{{ describe(progressing) }}"
