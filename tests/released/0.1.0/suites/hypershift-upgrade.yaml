# yaml-language-server: $schema=../schemas/suite.json
apiVersion: uplevel/v1
kind: Suite
name: hypershift-upgrade
description: Hub, hosted control plane, node pool; then scale the pool down and up again.
vars:
  force: false # an unsigned nightly needs --set force=true
  allow: "" # preflight checks to go past, such as --set allow=budgets,paused-pools
  acknowledge: "" # administrators' gates to acknowledge
steps:
  - upgrade: { cluster: hub, to: "${to}", force: "${force}", allow: "${allow}", acknowledge: "${acknowledge}" }
  - upgrade: { cluster: hosted, to: "${to}", force: "${force}", allow: "${allow}", acknowledge: "${acknowledge}" }
  - upgrade: { nodePool: "${nodePool}", to: "${to}", allow: "${allow}" }
  - scale: { nodePool: "${nodePool}", by: -1 }
  - scale: { nodePool: "${nodePool}", by: 1 }
  - name: the new node runs the new kubelet
    assert:
      cluster: hosted
      for: Node
      selector: hypershift.openshift.io/nodePool=${nodePool}
      that: >-
        self.condition('Ready').status == 'True'
        && version(self.status.nodeInfo.kubeletVersion).minor == version(cluster.to).kubernetes
