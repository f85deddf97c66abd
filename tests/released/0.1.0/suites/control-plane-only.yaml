# yaml-language-server: $schema=../schemas/suite.json
apiVersion: uplevel/v1
kind: Suite
name: control-plane-only
description: Two minors with the workers paused, so that they reboot only once. It was called EUS-to-EUS.
vars:
  via: 4.19.5 # the odd minor in between
  channel: eus-4.20
  acknowledge: "" # administrators' gates, each acknowledged at its own hop
steps:
  - name: note the workers' config
    assert: { cluster: hub, for: MachineConfigPool/worker }
    save: { oldConfig: self.status.configuration.name }
  - pause: { for: MachineConfigPool/worker }
  - upgrade: { cluster: hub, to: ["${via}", "${to}"], channel: "${channel}", acknowledge: "${acknowledge}" }
  - name: the workers have stayed behind
    assert:
      cluster: hub
      for: MachineConfigPool/worker
      matches: { status: { configuration: { name: "${oldConfig}" }, conditions: [{ type: Updated, status: "False" }] } }
  - unpause: { for: MachineConfigPool/worker }
  - name: the workers catch up
    wait: { cluster: hub }
  - name: every node runs the new kubelet
    assert:
      cluster: hub
      for: Node
      that: version(self.status.nodeInfo.kubeletVersion).minor == version(cluster.to).kubernetes
