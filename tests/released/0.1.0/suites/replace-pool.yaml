# yaml-language-server: $schema=../schemas/suite.json
apiVersion: uplevel/v1
kind: Suite
name: replace-pool
description: A node pool whose upgrade replaces its nodes, so that none of the old ones is left.
steps:
  - name: the pool replaces its nodes
    assert: { cluster: hub, for: "NodePool/${nodePool}", matches: { spec: { management: { upgradeType: Replace } } } }
  - upgrade: { cluster: hosted, to: "${to}" }
  - name: note the nodes
    assert: &nodes { cluster: hosted, for: Node, selector: "hypershift.openshift.io/nodePool=${nodePool}" }
    save: { oldNodes: "objects.map(node, node.metadata.uid)" }
  - upgrade: { nodePool: "${nodePool}", to: "${to}" }
  - name: no old node is left
    assert: { <<: *nodes, absent: true, that: self.metadata.uid in vars.oldNodes }
