# yaml-language-server: $schema=../schemas/suite.json
apiVersion: uplevel/v1
kind: Suite
name: kubernetes-upgrade
description: The control plane and every node of plain Kubernetes, with no workload of its own.
vars:
  allow: "" # preflight checks to go past, such as --set allow=budgets
steps:
  - upgrade: { to: "${to}", allow: "${allow}" }
  - name: every node is ready
    assert: { for: Node, that: "self.condition('Ready').status == 'True'" }
