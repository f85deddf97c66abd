# yaml-language-server: $schema=../schemas/rules.json
apiVersion: uplevel/v1
kind: Rules
vars:
  hostTolerance: 60m
  hostedUpdateStall: 90m
rules:
  - name: hosted-cluster-available
    description: A hosted control plane that has been installed stays available.
    for: HostedCluster
    if: &installed >-
      self.?status.version.history.orValue([]).exists(h, h.state == 'Completed') && !has(self.metadata.deletionTimestamp)
    always: self.condition('Available').status == 'True'
    tolerate: 15m
    since: self.condition('Available').lastTransitionTime
    halts: true
    diagnose: true
    message: "not available ({{ self.condition('Available').reason }}): {{ self.condition('Available').message }}"

  - name: hosted-cluster-not-degraded
    description: A hosted control plane is not Degraded for long. It is briefly Degraded in every rollout, and when hub nodes drain.
    for: HostedCluster
    if: *installed
    always: self.condition('Degraded').status != 'True'
    tolerate: 45m
    since: self.condition('Degraded').lastTransitionTime
    halts: true
    diagnose: true
    message: "degraded: {{ self.condition('Degraded').message }}"

  - name: hosted-version-not-failing
    description: The HostedCluster does not report for long that the hosted cluster's ClusterVersion is Failing.
    for: HostedCluster
    with:
      pools: { kind: NodePool, namespace: self.metadata.namespace }
    # With fewer than two nodes, the guest's operators cannot all be well.
    if: >-
      self.?status.version.history.orValue([]).exists(h, h.state == 'Completed')
      && (size(pools) == 0
          || pools.filter(p, p.spec.clusterName == self.metadata.name)
               .map(p, p.?status.replicas.orValue(0)).sum() >= 2)
    always: self.condition('ClusterVersionSucceeding').status != 'False'
    tolerate: ${failingTolerance}
    warnAfter: ${warnAfter}
    since: self.condition('ClusterVersionSucceeding').lastTransitionTime
    diagnose: true
    message: "{{ self.condition('ClusterVersionSucceeding').message }}"

  - name: hosted-request-accepted
    description: A hosted cluster does not refuse its release.
    for: HostedCluster
    let:
      valid: self.condition('ValidReleaseImage')
      refusal: "valid.status == 'False' ? valid : self.condition('Progressing')"
      # A pause reads as Blocked too, and the last update's own gate opens by itself.
      waiting: >-
        self.condition('ReconciliationActive').status == 'False'
        || (refusal.message.contains('not upgradeable')
            && self.condition('ClusterVersionUpgradeable').reason in ['UpdateInProgress', 'ClusterVersionUpdating'])
    # In a run, a refusal counts once it speaks of a change or a request that was made since the run began.
    if: >-
      !run.steps.exists(s, s.expectsRefusal)
      && (!run.planned || refusal.?observedGeneration.orValue(self.metadata.generation) > before.metadata.generation
          || run.requests.exists(r, r.action == 'upgrade' && r.object.kind == self.kind && r.object.name == self.metadata.name
               && r.generation == refusal.?observedGeneration.orValue(0)))
    always: valid.status != 'False' && (refusal.reason != 'Blocked' || waiting)
    tolerate: 2m
    since: refusal.lastTransitionTime
    message: "the request was refused ({{ refusal.reason }}): {{ refusal.message }}"

  - name: hosted-update-starts
    description: A hosted control plane rolls out far enough for the hosted cluster to start on the new release.
    for: HostedCluster
    if: *installed
    always: self.condition('Progressing').status != 'True'
    tolerate: 75m
    since: self.condition('Progressing').lastTransitionTime
    halts: true
    diagnose: true
    message: "the control plane has not rolled out: {{ self.condition('Progressing').message }}"

  - name: hosted-update-ends
    description: A hosted cluster's update is not left unfinished, as far as the hub can see.
    for: HostedCluster
    with:
      pools: { kind: NodePool, namespace: self.metadata.namespace }
    let:
      newest: self.status.version.history[0]
      progressing: self.condition('ClusterVersionProgressing')
      done: progressing.message.find('[0-9]+ of [0-9]+ done').find('^[0-9]+')
    # With fewer than two nodes, the guest's operators cannot all finish.
    if: >-
      self.?status.version.history.orValue([]).exists(h, h.state == 'Completed')
      && !has(self.metadata.deletionTimestamp) && self.condition('ReconciliationActive').status != 'False'
      && (size(pools) == 0 || pools.exists(p, p.spec.clusterName == self.metadata.name && p.spec.?platform.type.orValue('') == 'None')
          || pools.filter(p, p.spec.clusterName == self.metadata.name).map(p, p.?status.replicas.orValue(0)).sum() >= 2)
    atEnd: newest.state == 'Completed'
    tolerate: ${hostedUpdateStall}
    resetOn: "[newest.?version.orValue(''), done]"
    since: newest.?startedTime.orValue('')
    diagnose: true
    message: "the update to {{ newest.?version.orValue('its new release') }} has not ended: {{ progressing.message }}"

  - name: machine-leaves
    description: The deletion of a Machine finishes. Without a drain timeout, a blocked drain would hold it up for ever.
    for: Machine.cluster.x-k8s.io
    always: "!has(self.metadata.deletionTimestamp)"
    tolerate: 60m
    since: self.metadata.?deletionTimestamp.orValue('')
    halts: true
    diagnose: true
    message: is still being deleted

  - &host
    name: host-finishes
    description: A bare-metal host does not get stuck registering, inspecting, provisioning or deprovisioning, even with no error set.
    for: BareMetalHost
    with:
      hosted: HostedCluster
    let:
      state: self.?status.provisioning.state.orValue('')
      operation: "{'registering': 'register', 'inspecting': 'inspect', 'provisioning': 'provision', 'deprovisioning': 'deprovision'}[?state]"
    # A hub's own hosts are no part of its guests' pools.
    if: >-
      (size(hosted) == 0 || self.metadata.namespace != 'openshift-machine-api')
      && self.?status.operationalStatus.orValue('') != 'detached'
    always: "!operation.hasValue()"
    tolerate: ${hostTolerance}
    since: self.?status.operationHistory[?operation.orValue('')].start.orValue('')
    diagnose: true
    message: is stuck in {{ state }}

  - <<: *host
    name: host-has-no-error
    description: A bare-metal host does not keep reporting an error.
    always: self.?status.errorType.orValue('') == ''
    tolerate: 10m
    since: self.?status.lastUpdated.orValue('')
    severity: warning
    message: "{{ self.status.errorType }}: {{ self.status.errorMessage }}"
