# yaml-language-server: $schema=../schemas/rules.json
apiVersion: uplevel/v1
kind: Rules
vars:
  nodeTolerance: 30m
  drainTolerance: 45m
rules:
  - name: kubelet-skew
    description: A kubelet's minor version is never newer than the API server's, nor more than three older.
    for: Node
    let:
      kubelet: self.?status.nodeInfo.kubeletVersion.orValue('')
      behind: version(cluster.kubernetes).minor - version(kubelet).minor
    if: isVersion(kubelet) && isVersion(cluster.kubernetes)
    always: "behind >= 0 && behind <= (version(kubelet).minor < 25 ? 2 : 3)"
    message: kubelet {{ kubelet }} is outside the skew that API server {{ cluster.kubernetes }} supports

  - name: node-ready
    description: A node does not stay unready for longer than a slow reboot takes.
    for: Node
    always: self.condition('Ready').status in ['True', '']
    tolerate: ${nodeTolerance}
    since: self.condition('Ready').lastTransitionTime
    halts: true
    diagnose: true
    message: "not ready ({{ self.condition('Ready').reason }}): {{ self.condition('Ready').message }}"

  - name: node-stays-ready
    description: A node that is in service, and is not due for an update, stays Ready.
    for: Node
    if: >-
      oldSelf.condition('Ready').status == 'True' && !self.?spec.unschedulable.orValue(false)
      && cluster.phase != 'installing' && !has(self.metadata.deletionTimestamp)
      && self.annotation('machineconfiguration.openshift.io/currentConfig')
         == self.annotation('machineconfiguration.openshift.io/desiredConfig')
      && self.annotation('machineconfiguration.openshift.io/currentImage')
         == self.annotation('machineconfiguration.openshift.io/desiredImage')
    onChange: self.condition('Ready').status == 'True'
    severity: warning
    message: "lost Ready unexpectedly ({{ self.condition('Ready').reason }}): {{ self.condition('Ready').message }}"

  - name: node-has-disk
    description: No node reports DiskPressure.
    for: Node
    always: self.condition('DiskPressure').status != 'True'
    severity: warning
    message: "{{ self.condition('DiskPressure').message }}"

  - &drain
    name: node-drains
    description: In a run that has requested an upgrade or a drain, every drain finishes.
    for: Node
    let:
      asked: self.annotation('machineconfiguration.openshift.io/desiredDrain')
      driven: run.requests.exists(r, r.action in ['upgrade', 'drain'])
    if: driven
    always: >-
      (!asked.startsWith('drain-') || asked == self.annotation('machineconfiguration.openshift.io/lastAppliedDrain'))
      && (self.annotation('uplevel/draining') == '' || !self.?spec.unschedulable.orValue(false))
    tolerate: ${drainTolerance}
    since: >-
      self.?spec.taints.orValue([]).filter(t, t.key == 'node.kubernetes.io/unschedulable').map(t, t.?timeAdded.orValue(''))
    halts: true
    diagnose: true
    message: is cordoned, and its drain does not finish

  - <<: *drain
    name: node-drains-in-time
    description: In a run that has requested no upgrade or drain, such as a watch, every drain finishes.
    if: "!driven"
    halts: false
    severity: warning

  - name: node-updated
    description: A node whose update is reported done runs the new release's kubelet.
    for: Node
    with:
      config:
        kind: MachineConfig
        name: self.annotation('machineconfiguration.openshift.io/currentConfig')
        optional: true
      pools: MachineConfigPool
    let:
      current: self.annotation('machineconfiguration.openshift.io/currentConfig')
      kubelet: self.?status.nodeInfo.kubeletVersion.orValue('')
      # Without the MachineConfig, a finished pool on a settled cluster says which release it is.
      release: >-
        config != null ? config.annotation('machineconfiguration.openshift.io/release-image-version')
          : cluster.phase == 'settled' && pools.exists(p, p.condition('Updated').status == 'True'
              && !p.?spec.paused.orValue(false) && p.?status.configuration.name.orValue('') == current)
            ? cluster.to : ''
    # A pre-release may come before its minor has the new Kubernetes, and plain RHEL nodes get
    # their kubelet by other means.
    if: >-
      current != '' && current == self.annotation('machineconfiguration.openshift.io/desiredConfig')
      && isVersion(kubelet) && isVersion(release) && !release.contains('-')
      && self.status.nodeInfo.?osImage.orValue('CoreOS').contains('CoreOS')
    always: version(kubelet).minor >= version(release).kubernetes
    tolerate: 2m
    since: self.condition('Ready').lastTransitionTime
    message: is reported to be on {{ release }}, but runs kubelet {{ kubelet }}

  - name: node-uncordoned
    description: A node is schedulable again after its update.
    for: Node
    with:
      cv: { kind: ClusterVersion, name: "'version'", optional: true }
    let:
      current: self.annotation('machineconfiguration.openshift.io/currentConfig')
      image: self.annotation('machineconfiguration.openshift.io/currentImage')
      seenUpdating: >-
        (current != before.annotation('machineconfiguration.openshift.io/currentConfig')
          || image != before.annotation('machineconfiguration.openshift.io/currentImage'))
        && !before.?spec.unschedulable.orValue(false)
      # Where the update was not seen, the cordon's own time says whether it was the update's.
      cordoned: >-
        self.?spec.taints.orValue([]).filter(t, t.key == 'node.kubernetes.io/unschedulable' && has(t.timeAdded)).map(t, t.timeAdded)
      booted: self.condition('Ready').lastTransitionTime
      cordonedByUpdate: >-
        size(cordoned) > 0 && current != '' && cv != null && cluster.phase == 'settled' && cluster.from != ''
        && self.condition('Ready').status == 'True' && timestamp(cordoned[0]) >= timestamp(cv.status.history[0].startedTime)
        && timestamp(cordoned[0]) <= timestamp(cv.status.history[0].completionTime)
    when: >-
      current == self.annotation('machineconfiguration.openshift.io/desiredConfig')
      && image == self.annotation('machineconfiguration.openshift.io/desiredImage') && (seenUpdating || cordonedByUpdate)
    then: "!self.?spec.unschedulable.orValue(false)"
    within: 5m
    since: cordoned + [booted]
    halts: true
    message: has finished its update, but is still cordoned

  - name: node-survives-update
    description: A node is not deleted while it is down for its update. A machine health check does that to a node that never comes back.
    for: Node
    if: >-
      (self.annotation('machineconfiguration.openshift.io/currentConfig') != self.annotation('machineconfiguration.openshift.io/desiredConfig')
        || self.annotation('machineconfiguration.openshift.io/currentImage') != self.annotation('machineconfiguration.openshift.io/desiredImage'))
      && !self.?spec.taints.orValue([]).exists(t, t.key == 'ToBeDeletedByClusterAutoscaler')
      && !run.requests.exists(r, r.action == 'scale')
    # A node that is scaled away in mid-reboot has been down for only a moment.
    onDelete: >-
      self.condition('Ready').status in ['True', '']
      || now - timestamp(self.condition('Ready').lastTransitionTime) < duration('5m')
    message: was removed after failing to come back from its update
