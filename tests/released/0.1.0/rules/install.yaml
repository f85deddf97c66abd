# yaml-language-server: $schema=../schemas/rules.json
apiVersion: uplevel/v1
kind: Rules
rules:
  - name: install-ends-in-one-step
    description: Available does not turn True while the install is still Progressing.
    for: ClusterVersion/version
    if: oldSelf.condition('Available').status != 'True' && self.condition('Available').status == 'True'
    # A target that was asked for during the install may start in the very same write.
    onChange: self.condition('Progressing').status != 'True' || size(self.status.history) > size(oldSelf.?status.history.orValue([]))
    message: "Available turned True while still Progressing: {{ self.condition('Progressing').message }}"

  - name: install-completes-first
    description: A target that is requested during the install waits until the install has completed.
    for: ClusterVersion/version
    if: size(oldSelf.?status.history.orValue([])) == 1 && size(self.?status.history.orValue([])) == 2
    onChange: self.status.history[1].state == 'Completed'
    severity: warning
    message: the install of {{ cluster.from }} was left Partial for {{ cluster.to }}

  - name: overrides-close-the-gate
    description: Overrides give Upgradeable=False, for the reason ClusterVersionOverridesSet.
    for: ClusterVersion/version
    let:
      gate: self.condition('Upgradeable')
    if: has(self.status) && self.spec.?overrides.orValue([]).exists(x, x.unmanaged)
    always: gate.status == 'False' && (gate.reason + gate.message).contains('ClusterVersionOverridesSet')
    tolerate: 15m
    message: overrides are set, but Upgradeable is '{{ gate.status }}' for the reason '{{ gate.reason }}'

  - name: unmanaged-left-alone
    description: An install or update does not create or roll a Deployment that overrides have set aside.
    for: Deployment
    with:
      cv: ClusterVersion/version
    if: >-
      cluster.phase != 'settled' && cv.?status.observedGeneration.orValue(0) >= cv.?metadata.generation.orValue(0)
      && cv.spec.?overrides.orValue([]).exists(x, x.unmanaged && x.kind == 'Deployment'
           && x.name == self.metadata.name && x.?namespace.orValue('') == self.metadata.namespace)
    onCreate: "false"
    onChange: self.spec.template == oldSelf.spec.template
    # The journal cannot say who wrote it, and editing by hand is what overrides are for.
    severity: warning
    message: Deployment {{ self.metadata.name }} was written although it is unmanaged
    blame: cv

  - name: install-stays-initializing
    description: A change of overrides does not turn an install into an update. Only the operator's log shows this.
    for: Log/cluster-version-operator
    log: &operator
      namespace: openshift-cluster-version
      installing: true
      pattern: '(?:Running sync|apply:) (?<release>\S*) .*on generation (?<generation>\d+) in state (?<state>\w+)|(?<overrides>Detected.* overrides change)'
    let:
      syncs: self.earlier.filter(m, m.state != '')
      last: syncs[size(syncs) - 1]
    if: self.match.state != '' && size(syncs) > 0 && last.state == 'Initializing'
    onChange: "!(self.match.state == 'Updating' && oldSelf.match.overrides != '' && self.match.release == last.release)"
    message: >-
      after a change of overrides, the operator went from Initializing to Updating on generation
      {{ self.match.generation }} of the same release, {{ self.match.release }}
    blame: &version "{'apiVersion': 'config.openshift.io/v1', 'kind': 'ClusterVersion', 'metadata': {'name': 'version'}}"

  - name: overrides-detected-once
    description: The operator does not detect the same change of overrides again and again.
    for: Log/cluster-version-operator
    log: *operator
    let:
      # One detection is logged up to twice, and is followed by a sync.
      recent: self.earlier.slice(math.greatest(0, size(self.earlier) - 14), size(self.earlier)) + [self.match]
      syncs: recent.filter(m, m.state != '')
    always: size(recent) - size(syncs) < 7 || syncs.exists(m, m.generation != syncs[0].generation)
    message: the operator keeps detecting the same change of overrides, on generation {{ syncs[0].generation }}
    blame: *version
