# yaml-language-server: $schema=../schemas/suite.json
apiVersion: uplevel/v1
kind: Suite
name: workloads
description: Upgrades one cluster under a workload of each usual kind, and checks that they all still work.
vars:
  allow: "" # preflight checks to go past, such as --set allow=budgets
steps:
  - include: workloads-before
  - upgrade: { to: "${to}", allow: "${allow}" }
  - include: workloads-after
