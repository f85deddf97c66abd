# yaml-language-server: $schema=../schemas/suite.json
apiVersion: uplevel/v1
kind: Suite
name: openshift-upgrade
description: Upgrade one self-managed cluster, with its operators, pools and nodes.
vars:
  force: false # an unsigned nightly needs --set force=true
  allow: "" # preflight checks to go past, such as --set allow=budgets,paused-pools
  acknowledge: "" # administrators' gates to acknowledge
steps:
  - upgrade: { cluster: hub, to: "${to}", force: "${force}", allow: "${allow}", acknowledge: "${acknowledge}" }
  - name: every operator is available
    assert:
      cluster: hub
      for: ClusterOperator
      that: self.condition('Available').status == 'True'
