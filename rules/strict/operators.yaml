# yaml-language-server: $schema=../../schemas/rules.json
apiVersion: uplevel/v1
kind: Rules
description: What openshift/origin asks of the cluster operators. Where origin has a flake, these warn.
vars:
  # Each is a pattern for `OPERATOR CONDITION REASON`. Add yours to moreOperatorExceptions.
  operatorExceptions:
    - authentication Available (APIServices_(Error|PreconditionNotReady)|WellKnown_NotReady|OAuthServerDeployment_NoDeployment)
    - authentication Available APIServerDeployment_(NoDeployment|NoPod|PreconditionNotFulfilled)
    - authentication Available OAuthServer(Route|Service)EndpointAccessibleController_EndpointUnavailable
    - openshift-apiserver Available (APIServices_Error|APIServerDeployment_(NoDeployment|NoPod|PreconditionNotFulfilled|UnavailablePod))
    - console Available RouteHealth_(FailedGet|RouteNotAdmitted|StatusError)
    - control-plane-machine-set Available UnavailableReplicas
    - ingress Available IngressUnavailable
    - (kube-storage-version-migrator|olm) Available .*_Deploying
    - monitoring Available (PlatformTasksFailed|Updating(Alertmanager|ConsolePluginComponents|PrometheusK8S|PrometheusOperator)Failed)
    - operator-lifecycle-manager-packageserver Available ClusterServiceVersionNotSucceeded
    - (authentication|console|etcd|kube-apiserver|machine-config|monitoring|network) Degraded .*
    - (cloud-controller-manager|machine-api) Degraded SyncingFailed
    - cloud-credential Degraded (CredentialsFailing|StaticResourceReconcileFailed)
    - cluster-autoscaler Degraded MissingDependency
    - dns Degraded DNSDegraded
    - image-registry Degraded (NodeCADaemonControllerError|ProgressDeadlineExceeded)
    - (kube-controller-manager|kube-scheduler) Degraded NodeController_MasterNodesReady(::StaticPods_Error)?
    - openshift-controller-manager Degraded OpenshiftControllerManagerStaticResources_SyncError
    - openshift-samples Degraded APIServerServiceUnavailableError
    - (baremetal|cloud-controller-manager|openshift-samples|operator-lifecycle-manager) Progressing Never
  moreOperatorExceptions: []
  operatorExceptionTolerance: 10m
  # By platform, in minutes.
  upgradeMinutes: { AWS: 85, Azure: 100, GCP: 90, BareMetal: 80, VSphere: 95, SingleReplica: 65, other: 100 }
rules:
  - &transition
    name: strict-operator-available
    description: No operator is ever unavailable. In an upgrade, a listed exception or a single-node cluster makes it a warning.
    for: ClusterOperator
    with:
      nodes: Node
      pools: MachineConfigPool
      registry: { kind: Deployment, namespace: openshift-image-registry, name: "'image-registry'", optional: true }
    let:
      <<: &excepted
        upgrading: >-
          cluster.phase == 'updating' || pools.exists(p, p.condition('Updating').status == 'True')
          || run.steps.exists(s, s.action == 'upgrade')
        listed: >-
          (vars.operatorExceptions + vars.moreOperatorExceptions).exists(pattern,
            (self.metadata.name + ' ' + condition.type + ' ' + condition.reason).matches('^(' + pattern + ')$'))
          || (self.metadata.name == 'image-registry' && condition.type == 'Available' && registry != null && registry.spec.?replicas.orValue(1) == 1)
        excused: upgrading && (listed || cluster.topology == 'SingleReplica')
        # A hosted cluster's operators want two nodes that are in service.
        judged: >-
          cluster.phase != 'installing'
          && !(cluster.topology == 'External' && size(nodes.filter(n, n.condition('Ready').status == 'True')) < 2)
      condition: self.condition('Available')
      bad: condition.status == 'False'
    if: judged
    always: "!bad"
    since: condition.lastTransitionTime
    warnIf: excused || onset == 'before'
    diagnose: true
    message: has {{ describe(condition) }}

  - <<: *transition
    name: strict-operator-not-degraded
    description: No operator is ever Degraded. In an upgrade, a listed exception or a single-node cluster makes it a warning.
    let:
      <<: *excepted
      condition: self.condition('Degraded')
      bad: condition.status == 'True'

  - <<: *transition
    name: strict-exceptions-are-brief
    description: An operator that is excused for being unavailable is not so for long, except on a single node.
    if: judged && listed && cluster.topology != 'SingleReplica'
    tolerate: ${operatorExceptionTolerance}
    warnIf: onset == 'before'

  - name: strict-operator-progresses
    description: In a minor upgrade, an operator that the ClusterVersion is waiting on has reported Progressing.
    for: ClusterOperator
    with:
      cv: ClusterVersion/version
    let:
      awaited: cv.condition('Progressing').message.split('waiting on ')
      began: cv.status.history[0].?startedTime.orValue('')
    if: >-
      cluster.phase == 'updating' && cluster.topology != 'SingleReplica' && isVersion(cluster.from) && isVersion(cluster.to)
      && version(cluster.from).kubernetes != version(cluster.to).kubernetes
      && size(awaited) > 1 && self.metadata.name in awaited[size(awaited) - 1].split(', ')
    always: self.condition('Progressing').status == 'True' || self.condition('Progressing').lastTransitionTime > began
    tolerate: 3m
    warnIf: >-
      (vars.operatorExceptions + vars.moreOperatorExceptions).exists(pattern, (self.metadata.name + ' Progressing Never').matches('^(' + pattern + ')$'))
    message: has not reported Progressing, although the ClusterVersion is waiting on it

  - name: strict-operators-rest-for-reboots
    description: No other operator begins to progress while the machine-config operator is upgrading.
    for: ClusterOperator
    with:
      config: ClusterOperator/machine-config
    if: >-
      cluster.phase == 'updating' && cluster.topology != 'SingleReplica' && self.metadata.name != 'machine-config'
      && config.condition('Progressing').status == 'True'
    onChange: self.condition('Progressing').status != 'True' || oldSelf.condition('Progressing').status == 'True'
    severity: warning
    message: turned {{ describe(self.condition('Progressing')) }}

  - name: strict-upgrade-duration
    description: An upgrade of the control plane takes no longer than its platform's limit.
    for: ClusterVersion/version
    with:
      infrastructure: { kind: Infrastructure, name: "'cluster'", optional: true }
    let:
      newest: self.status.history[0]
      platform: >-
        cluster.topology == 'SingleReplica' ? cluster.topology : infrastructure == null ? '' : infrastructure.?status.platformStatus.type.orValue('')
      limit: vars.upgradeMinutes[?platform].orValue(vars.upgradeMinutes.other)
      took: "(has(newest.completionTime) ? timestamp(newest.completionTime) : now) - timestamp(newest.startedTime)"
    if: size(self.?status.history.orValue([])) > 1 && has(newest.startedTime)
    always: took.getMinutes() < limit
    since: newest.?completionTime.orValue('')
    # That is an earlier upgrade than the run's.
    ignoreIf: run.planned && onset == 'before'
    diagnose: true
    message: has taken {{ took.getMinutes() }} minutes over {{ cluster.to }}, where {{ limit }} are allowed
