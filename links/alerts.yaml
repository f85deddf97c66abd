# yaml-language-server: $schema=../schemas/links.json
apiVersion: uplevel/v1
kind: Links
description: The objects that the labels of an alert or of a metric name.
health:
  - for: Alert
    says: "is {{ self.state }}: {{ self.summary }}"
    remedy: "{{ has(self.annotations.runbook_url) ? 'Follow its runbook, ' + self.annotations.runbook_url : '' }}"
  - for: Metric
    says: "is {{ self.value }}{{ size(self.labels) == 0 ? '' : ' for ' }}{{ self.labels.map(key, key + '=' + self.labels[key]).sort() }}"

links:
  - &unwell
    from: Alert
    description: An unwell object that its labels name.
    let: &named
      labels: self.labels
      # Each label, with the API version and the kind of what it names.
      keys: >-
        [['deployment', 'apps/v1', 'Deployment'], ['statefulset', 'apps/v1', 'StatefulSet'], ['daemonset', 'apps/v1', 'DaemonSet'],
         ['job_name', 'batch/v1', 'Job'], ['poddisruptionbudget', 'policy/v1', 'PodDisruptionBudget'],
         ['persistentvolumeclaim', 'v1', 'PersistentVolumeClaim'], ['persistentvolume', 'v1', 'PersistentVolume'],
         ['horizontalpodautoscaler', 'autoscaling/v2', 'HorizontalPodAutoscaler'], ['resourcequota', 'v1', 'ResourceQuota']]
        + (self.metadata.name.startsWith('ClusterOperator') || labels.?__name__.orValue('').startsWith('cluster_operator')
          ? [['name', 'config.openshift.io/v1', labels.?name.orValue('') == 'version' ? 'ClusterVersion' : 'ClusterOperator']] : [])
        + (self.metadata.name.startsWith('KubeAggregatedAPI') ? [['name', 'apiregistration.k8s.io/v1', 'APIService']] : [])
      # These often name whatever exported the series, so they count only where nothing else does.
      lesser: >-
        [['pod', 'v1', 'Pod'], ['node', 'v1', 'Node'], ['pool', 'machineconfiguration.openshift.io/v1', 'MachineConfigPool'], ['service', 'v1', 'Service']]
      present: "keys.exists(key, key[0] in labels) ? keys.filter(key, key[0] in labels) : lesser.filter(key, key[0] in labels)"
      named: >-
        present.map(key, {'apiVersion': key[1], 'kind': key[2], 'name': labels[key[0]],
          'namespace': labels.?exported_namespace.orValue(labels.?namespace.orValue('default'))})
    ref: named
  - &well
    from: Alert
    let: *named
    description: The object that its labels name, even if that shows no trouble itself.
    if: size(named) > 0 && named[0].kind != 'Service'
    ref: named[0]
    rank: 25
    evenIfWell: true
    sharesBlame: ifLast
  - from: Alert
    let: *named
    description: The operator whose condition it repeats, even if no operator was recorded.
    if: size(named) > 0 && named[0].kind == 'ClusterOperator'
    to: ClusterOperator
    ref: named[0].name
    unrecorded: true
  - { <<: *unwell, from: Metric }
  - { <<: *well, from: Metric }
