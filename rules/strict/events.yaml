# yaml-language-server: $schema=../../schemas/rules.json
apiVersion: uplevel/v1
kind: Rules
description: What openshift/origin asks of Events and alerts.
vars:
  # Each is a pattern for the start of `NAMESPACE/OBJECT REASON MESSAGE`. Add yours to moreEventExceptions.
  eventExceptions:
    - \S+ Unhealthy Readiness probe (failed|errored)
    - openshift-(kube-[a-z-]+|etcd)/\S*guard\S* ProbeError
    - \S+ DeploymentAwaitingCancellation
    - \S+ OpenShiftAPICheckFailed .*503
    - openshift-(route-)?controller-manager/\S+ ScalingReplicaSet
    - \S+ FailedScheduling .*node affinity
  # These hold only in a run that upgrades.
  upgradeEventExceptions:
    - \S+ (MultipleVersions|UnhealthyEtcdMember|NetworkNotReady)
    - \S+ FailedScheduling .*(were unschedulable|node\.kubernetes\.io/(unschedulable|not-ready|unreachable))
  moreEventExceptions: []
  ignoredAlerts: [Watchdog, AlertmanagerReceiversNotConfigured, PrometheusRemoteWriteDesiredShards, TelemeterClientFailures]
  moreIgnoredAlerts: []
  # origin allows these as long as they fired in 99% of like jobs, which only its database knows.
  timedAlerts:
    - KubePodNotReady
    - KubeAPIErrorBudgetBurn
    - KubeClientErrors
    - etcdMembersDown
    - etcdNoLeader
    - etcdInsufficientMembers
    - etcdGRPCRequestsSlow
    - etcdHighFsyncDurations
    - etcdHighCommitDurations
    - MCDDrainError
    - MCDPivotError
  alertTolerance: 10m
rules:
  - name: strict-events-do-not-repeat
    description: No Event of the platform is repeated more than 20 times, unless it is a listed exception.
    for: Event
    optional: true
    let: &event
      count: "[self.?count.orValue(0), self.?series.count.orValue(0)].max()"
      about: self.involvedObject.?namespace.orValue('')
      platform: cluster.phase != 'installing' && (about == '' || about.matches(vars.platformNamespaces))
      text: about + '/' + self.involvedObject.?name.orValue('') + ' ' + self.?reason.orValue('') + ' ' + self.?message.orValue('')
      exceptions: "vars.eventExceptions + vars.moreEventExceptions + (cluster.from == '' ? [] : vars.upgradeEventExceptions)"
      last: "[self.?series.lastObservedTime.orValue(''), self.?lastTimestamp.orValue(''), self.?eventTime.orValue('')].max()"
      subject: >-
        {'apiVersion': self.involvedObject.?apiVersion.orValue('v1'), 'kind': self.involvedObject.?kind.orValue('Event'),
         'metadata': {'namespace': about, 'name': self.involvedObject.?name.orValue('')}}
    # A pod that cannot get its sandbox is never excused.
    if: count > 10 && platform && (text.contains('pod sandbox') || !exceptions.exists(pattern, text.matches('^(' + pattern + ')')))
    always: count <= 20
    since: self.?firstTimestamp.orValue(self.?eventTime.orValue(''))
    warnIf: onset == 'before'
    ignoreIf: onset == 'before' && last != '' && now - timestamp(last) > duration('10m')
    blame: subject
    diagnose: true
    message: "had the same Event {{ count }} times: {{ self.reason }}: {{ self.?message.orValue('') }}"

  - name: strict-few-back-offs
    description: No platform container is backed off more than ten times.
    for: Event
    optional: true
    let: *event
    if: self.?reason.orValue('') == 'BackOff' && platform && text.contains('restarting failed container')
    always: count <= 10
    since: last
    ignoreIf: onset == 'before'
    severity: warning
    blame: subject
    message: "was backed off {{ count }} times: {{ self.message }}"

  - name: strict-graceful-terminations
    description: An API server ends within its time, and before the next one starts. One that was merely not graceful is a warning.
    for: Event
    optional: true
    let: *event
    if: platform
    always: "!(self.?reason.orValue('') in ['GracefulTerminationTimeout', 'TerminationProcessOverlapDetected', 'NonGracefulTermination'])"
    since: last
    ignoreIf: onset == 'before'
    warnIf: self.reason == 'NonGracefulTermination'
    blame: subject
    message: "{{ self.reason }}: {{ self.?message.orValue('') }}"

  - name: strict-no-alerts
    description: No alert fires, even from before the run. `ClusterOperatorDegraded`, and `TargetDown` in kube-system, are errors.
    for: Alert
    optional: true
    let:
      forbidden: >-
        self.metadata.name == 'ClusterOperatorDegraded' || (self.metadata.name == 'TargetDown' && self.labels.?namespace.orValue('') == 'kube-system')
    if: >-
      cluster.phase != 'installing' && self.labels.?severity.orValue('') != 'info'
      && !(self.metadata.name in vars.ignoredAlerts + vars.moreIgnoredAlerts)
    always: self.state != 'firing'
    since: self.activeAt
    warnIf: "!forbidden"
    # `no-new-alerts` has the others.
    ignoreIf: "!forbidden && (onset == 'during' || self.labels.?severity.orValue('') == 'critical')"
    diagnose: true
    message: "is firing: {{ self.summary }}"

  - name: strict-alerts-are-brief
    description: The alerts that a healthy upgrade may raise for a moment do not fire for long.
    for: Alert
    optional: true
    if: cluster.phase != 'installing' && self.metadata.name in vars.timedAlerts && !(self.metadata.name in vars.moreIgnoredAlerts)
    always: self.state != 'firing'
    tolerate: ${alertTolerance}
    diagnose: true
    message: "is still firing: {{ self.summary }}"

  - name: strict-watchdog-fires
    description: The alert `Watchdog` keeps firing where there are alerts at all, since silence proves nothing without it.
    for: ClusterVersion/version
    optional: true
    with:
      alerts: Alert
      earlier: { kind: Alert, before: true }
    if: size(alerts) + size(earlier) > 0
    always: alerts.exists(a, a.metadata.name == 'Watchdog' && a.state == 'firing')
    tolerate: 5m
    blame: "{'apiVersion': 'uplevel/v1', 'kind': 'Alert', 'metadata': {'name': 'Watchdog'}}"
    message: is not firing, so Prometheus may not be evaluating its rules
