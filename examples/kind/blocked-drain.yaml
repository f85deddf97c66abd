# yaml-language-server: $schema=../../schemas/suite.json
# Fails on purpose: cargo xtask e2e --profile kind --suite examples/kind/blocked-drain.yaml
apiVersion: uplevel/v1
kind: Suite
name: blocked-drain
description: A budget that allows no disruption keeps a worker from draining.
tune:
  node-drains: { tolerate: 2m }
steps:
  - apply:
      objects:
        - apiVersion: apps/v1
          kind: Deployment
          metadata: { name: ledger }
          spec:
            selector: { matchLabels: &ledger { app: ledger } }
            template:
              metadata: { labels: *ledger }
              spec:
                containers: [{ name: ledger, image: "${busybox}", command: [sleep, "86400"] }]
        - apiVersion: policy/v1
          kind: PodDisruptionBudget
          metadata: { name: ledger }
          spec: { minAvailable: 1, selector: { matchLabels: *ledger } }
  - wait: { for: PodDisruptionBudget/default/ledger, that: self.status.currentHealthy == 1 }
  # Preflight would stop at the budget before anything is upgraded.
  - upgrade: { to: "${to}", allow: [budgets] }
