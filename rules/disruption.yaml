# yaml-language-server: $schema=../schemas/rules.json
apiVersion: uplevel/v1
kind: Rules
vars:
  probeInterval: 1s
  probeApis: true
  # How long a cluster's API may be away, for each upgrade of its control plane.
  apiBudget: 5m
  singleNodeApiBudget: 30m
  # How long a guest may be out of reach before the run goes on without it.
  guestPatience: 15m
rules:
  - name: disruption-budget
    description: No probed backend is down for longer than its budget, on new or on reused connections.
    for: Backend
    let:
      worst: "self.status.new.downSeconds >= self.status.reused.downSeconds ? self.status.new : self.status.reused"
    always: worst.downSeconds <= self.spec.budgetSeconds
    diagnose: true
    message: >-
      down for longer than its budget of {{ self.spec.budget }}, with {{ worst.failed }} of {{ worst.requests }}
      requests failed by then: {{ worst.error }}
