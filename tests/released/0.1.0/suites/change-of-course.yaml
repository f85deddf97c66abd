# yaml-language-server: $schema=../schemas/suite.json
apiVersion: uplevel/v1
kind: Suite
name: change-of-course
description: Begin an upgrade to `begin`, and send it to `to` instead. The retarget suite includes it.
vars:
  begin: 4.18.3
steps:
  - name: begin an upgrade
    upgrade: { cluster: hub, to: "${begin}", wait: false }
  - name: it is under way
    wait:
      cluster: hub
      for: ClusterOperator/etcd
      that: version(self.versionOf('operator')) == version(vars.begin)
  - name: change course
    upgrade: { cluster: hub, to: "${to}", allow: [update-running] }
  - name: the history shows both
    assert:
      cluster: hub
      for: ClusterVersion/version
      that: >-
        self.status.history[0].state == 'Completed'
        && self.status.history[1].state == 'Partial' && version(self.status.history[1].version) == version(vars.begin)
