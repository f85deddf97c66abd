# yaml-language-server: $schema=../schemas/suite.json
apiVersion: uplevel/v1
kind: Suite
name: fleet
description: Every hosted cluster with certain labels, a few at a time, and then their node pools.
vars:
  selector: fleet=sandbox # it must match the HostedClusters and their NodePools
  concurrency: 2
steps:
  - upgrade: { for: HostedCluster, selector: "${selector}", to: "${to}", concurrency: "${concurrency}" }
  - upgrade: { for: NodePool, selector: "${selector}", to: "${to}", concurrency: "${concurrency}" }
  - name: every node of every cluster is ready
    assert: { cluster: hosted, for: Node, matches: { status: { conditions: [{ type: Ready, status: "True" }] } } }
