# yaml-language-server: $schema=../schemas/suite.json
apiVersion: uplevel/v1
kind: Suite
name: autoscaled-pool
description: Upgrade a node pool while the autoscaler decides its size, and then put it back as it was.
vars: { least: 2, most: 4 }
steps:
  - name: note how the pool is sized
    assert: { cluster: hub, for: "NodePool/${nodePool}" }
    save: { oldReplicas: "self.?spec.replicas", oldAutoScaling: "self.?spec.autoScaling" }
  - name: hand the pool to the autoscaler
    patch:
      cluster: hub
      for: NodePool/${nodePool}
      merge: { spec: { replicas: null, autoScaling: { min: "${least}", max: "${most}" } } }
  - wait: { nodePool: "${nodePool}" }
  - upgrade: { cluster: hosted, to: "${to}" }
  - upgrade: { nodePool: "${nodePool}", to: "${to}" }
  - name: it is still autoscaled, and within its bounds
    assert:
      cluster: hub
      for: NodePool/${nodePool}
      matches: { spec: { replicas: null }, status: { conditions: [{ type: AutoscalingEnabled, status: "True" }] } }
      that: self.status.replicas >= vars.least && self.status.replicas <= vars.most
finally:
  - name: size the pool as before
    if: has(vars.oldReplicas) || has(vars.oldAutoScaling)
    patch:
      cluster: hub
      for: NodePool/${nodePool}
      merge: { spec: { replicas: "${oldReplicas}", autoScaling: "${oldAutoScaling}" } }
