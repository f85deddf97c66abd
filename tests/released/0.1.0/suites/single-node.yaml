# yaml-language-server: $schema=../schemas/suite.json
apiVersion: uplevel/v1
kind: Suite
name: single-node
description: A cluster of one node, which reboots without a drain and takes its API with it.
steps:
  - name: there is one node
    assert: { cluster: hub, for: Node, count: 1, that: cluster.topology == 'SingleReplica' }
    save: { boot: self.status.nodeInfo.bootID }
  - include: openshift-upgrade
  - name: it has rebooted, and is back in service
    assert:
      cluster: hub
      for: Node
      matches: { status: { conditions: [{ type: Ready, status: "True" }] } }
      that: self.status.nodeInfo.bootID != vars.boot && !self.?spec.unschedulable.orValue(false)
