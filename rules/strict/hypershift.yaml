# yaml-language-server: $schema=../../schemas/rules.json
apiVersion: uplevel/v1
kind: Rules
description: What HyperShift's own end-to-end tests ask of an upgrade.
vars:
  # How often the containers of a control plane's pod may restart, by the start of its name. The rest may not.
  allowedRestarts:
    ingress-operator: 20
    cloud-credential-operator: 20
    olm-operator: 20
    catalog-operator: 20
    packageserver: 20
    certified-operators-catalog: 20
    community-operators-catalog: 20
    redhat-operators-catalog: 20
    redhat-marketplace-catalog: 20
    dns-operator: 5
    cluster-version-operator: 1
    cluster-network-operator: 1
  moreAllowedRestarts: {}
rules:
  - name: strict-control-plane-restarts
    description: No container of a hosted control plane restarts more often than it is listed as allowed to, except after losing a leader election.
    for: Pod
    selector: hypershift.openshift.io/hosted-control-plane
    let:
      allowed: >-
        ([0] + [vars.allowedRestarts, vars.moreAllowedRestarts].map(all, all.filter(start, self.metadata.name.startsWith(start)).map(start, all[start])).flatten()).max()
      restarted: >-
        self.?status.containerStatuses.orValue([]).filter(c, c.restartCount > allowed
          && !c.?lastState.terminated.message.orValue('').matches('(?i)election lost|failed to renew lease|stopped leading'))
    always: size(restarted) == 0
    since: restarted.map(c, c.?lastState.terminated.finishedAt.orValue(''))
    ignoreIf: onset == 'before'
    message: container {{ restarted[0].name }} has restarted {{ restarted[0].restartCount }} times, where {{ allowed }} are allowed

  - name: strict-control-plane-generations
    description: No Deployment of a hosted control plane is changed more than ten times in one upgrade.
    for: Deployment
    selector: hypershift.openshift.io/managed-by=control-plane-operator
    always: self.metadata.generation - before.metadata.generation < 10
    message: has gone from generation {{ before.metadata.generation }} to {{ self.metadata.generation }}

  - name: strict-components-rolled-out
    description: Every ControlPlaneComponent ends rolled out.
    for: ControlPlaneComponent
    if: has(self.status)
    atEnd: self.condition('RolloutComplete').status == 'True'
    tolerate: 30m
    since: self.condition('RolloutComplete').lastTransitionTime
    diagnose: true
    message: has {{ describe(self.condition('RolloutComplete')) }}

  - name: strict-operator-upgrade-rolls-no-pool
    description: An upgrade of the HyperShift operator itself gives no NodePool another configuration.
    for: NodePool
    with:
      operator: { kind: Deployment, namespace: hypershift, name: "'operator'" }
      earlier: { kind: Deployment, namespace: hypershift, name: "'operator'", before: true }
    let:
      keys: "['hypershift.openshift.io/nodePoolCurrentConfig', 'hypershift.openshift.io/nodePoolCurrentConfigVersion']"
      rolling: size(self.conditionsWith('UpdatingVersion=True UpdatingConfig=True')) > 0
    if: >-
      operator.spec.template != earlier.spec.template && size(before.conditionsWith('UpdatingVersion=True UpdatingConfig=True')) == 0
      && self.spec.?release == before.spec.?release && self.spec.?config == before.spec.?config
      && !run.steps.exists(s, s.?object.kind.orValue('') in ['HostedCluster', 'NodePool'])
    always: "!rolling && keys.all(key, self.annotation(key) == before.annotation(key))"
    message: began to roll its nodes after the HyperShift operator had changed, although its own spec had not

  - &conditions
    name: strict-hosted-cluster-conditions
    description: A HostedCluster ends with none of its conditions of health False.
    for: HostedCluster
    let:
      bad: >-
        self.conditionsWith('Available=False Degraded=True EtcdAvailable=False KubeAPIServerAvailable=False InfrastructureReady=False ' +
          'IgnitionEndpointAvailable=False ReconciliationSucceeded=False ValidConfiguration=False ValidHostedControlPlaneConfiguration=False ' +
          'ValidReleaseImage=False ValidReleaseInfo=False SupportedHostedCluster=False PlatformCredentialsFound=False ' +
          'ClusterVersionReleaseAccepted=False ClusterVersionAvailable=False ClusterVersionSucceeding=False DataPlaneConnectionAvailable=False')
    if: self.?status.version.history.orValue([]).exists(h, h.state == 'Completed') && !has(self.metadata.deletionTimestamp)
    atEnd: size(bad) == 0
    tolerate: 10m
    since: bad.map(c, c.lastTransitionTime).min()
    warnIf: onset == 'before'
    diagnose: true
    message: has {{ describe(bad) }}
  - <<: *conditions
    name: strict-node-pool-conditions
    description: A NodePool that has nodes ends with none of its conditions of health False.
    for: NodePool
    let:
      bad: >-
        self.conditionsWith('Ready=False AllMachinesReady=False AllNodesHealthy=False ReachedIgnitionEndpoint=False ' +
          'ValidGeneratedPayload=False ValidMachineConfig=False ValidReleaseImage=False')
    if: self.?status.replicas.orValue(0) > 0 && !has(self.metadata.deletionTimestamp)

  - name: strict-feature-gates-follow
    description: Once an upgrade is complete, the FeatureGate lists the new version.
    for: FeatureGate.config.openshift.io/cluster
    optional: true
    if: cluster.phase == 'settled' && self.?status.featureGates.hasValue()
    always: self.status.featureGates.exists(entry, entry.version == cluster.to)
    tolerate: 5m
    message: lists {{ self.status.featureGates.map(entry, entry.version) }}, and not {{ cluster.to }}
