# yaml-language-server: $schema=../schemas/suite.json
apiVersion: uplevel/v1
kind: Suite
name: pool-ahead
description: A node pool must refuse a minor that its control plane has not reached, and take it once it has.
steps:
  - name: note the pool's version
    assert: { cluster: hub, for: "NodePool/${nodePool}" }
    save: { oldVersion: self.status.version }
  - upgrade: { nodePool: "${nodePool}", to: "${to}", expect: refusal }
  - name: the pool has not moved
    assert: { cluster: hub, for: "NodePool/${nodePool}", matches: { status: { version: "${oldVersion}" } } }
  - upgrade: { cluster: hosted, to: "${to}" }
  - upgrade: { nodePool: "${nodePool}", to: "${to}" }
