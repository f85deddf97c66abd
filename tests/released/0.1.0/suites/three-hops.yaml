# yaml-language-server: $schema=../schemas/suite.json
apiVersion: uplevel/v1
kind: Suite
name: three-hops
description: Three upgrades in a row, each finished before the next.
vars:
  via: 4.19.5,4.20.0 # the releases on the way
  channels: stable-4.19,stable-4.20,stable-4.21 # one for each hop; empty leaves the channel alone
  acknowledge: "" # administrators' gates, each acknowledged at its own hop
steps:
  - upgrade: { cluster: hub, to: ["${via}", "${to}"], channel: "${channels}", acknowledge: "${acknowledge}" }
  - name: every hop was completed
    assert:
      cluster: hub
      for: ClusterVersion/version
      that: self.status.history.slice(0, size(vars.via.split(',')) + 1).all(hop, hop.state == 'Completed')
