# yaml-language-server: $schema=../schemas/suite.json
apiVersion: uplevel/v1
kind: Suite
name: scale-mid-rollout
description: Hub and hosted control plane; then scale the node pool down and up while it is still rolling.
steps:
  - upgrade: { cluster: hub, to: "${to}" }
  - upgrade: { cluster: hosted, to: "${to}" }
  - upgrade: { nodePool: "${nodePool}", to: "${to}", wait: false }
  - name: the rollout has begun
    wait:
      cluster: hub
      for: NodePool/${nodePool}
      that: self.condition('UpdatingVersion').status == 'True' || self.status.version == vars.to
  - scale: { nodePool: "${nodePool}", by: -1 }
  - scale: { nodePool: "${nodePool}", by: 1 }
  - wait: { nodePool: "${nodePool}" }
