# yaml-language-server: $schema=../schemas/suite.json
apiVersion: uplevel/v1
kind: Suite
name: install-retarget
description: Ask for a new release while the install is still running. It must wait its turn.
steps:
  - name: the cluster is still installing
    assert: { cluster: hub, for: ClusterVersion/version, that: cluster.phase == 'installing' }
  - upgrade: { cluster: hub, to: "${to}", allow: [update-running, unhealthy-operators] }
