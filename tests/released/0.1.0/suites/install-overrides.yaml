# yaml-language-server: $schema=../schemas/suite.json
apiVersion: uplevel/v1
kind: Suite
name: install-overrides
description: Set overrides during an install and clear them again, as the installer does.
steps:
  - name: set overrides
    patch:
      cluster: hub
      for: ClusterVersion/version
      merge:
        spec:
          overrides:
            - { kind: Deployment, group: apps, namespace: openshift-monitoring-operator, name: monitoring-operator, unmanaged: true }
            - { kind: ClusterOperator, group: config.openshift.io, namespace: "", name: monitoring, unmanaged: true }
  - name: the overrides close the gate
    wait:
      cluster: hub
      for: ClusterVersion/version
      that: self.condition('Upgradeable').message.contains('overrides')
  - name: clear overrides
    patch:
      cluster: hub
      for: ClusterVersion/version
      merge: { spec: { overrides: null } }
  - name: that was during the install
    assert: { cluster: hub, for: ClusterVersion/version, that: cluster.phase == 'installing' }
  - name: the install ends
    wait: { cluster: hub }
  - name: the operator that was set aside is installed
    assert:
      cluster: hub
      for: ClusterOperator/monitoring
      that: self.condition('Available').status == 'True'
