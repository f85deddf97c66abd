apiVersion: uplevel/v1
kind: Suite
name: queue
vars: { ending: succeeds }
steps:
  - apply:
      objects:
        - apiVersion: example.com/v1
          kind: Queue
          metadata: { name: orders }
          spec: { version: "3.8" }
          status: { version: "3.8", seen: "3.8", conditions: [{ type: Ready, status: "True" }] }
  - parallel:
      - steps:
          - upgrade: { for: Queue/default/orders, to: 3.10 }
          - assert: { for: Queue/default/orders, that: has(self.status.updated) }
      - steps:
          - wait: { for: Queue/default/orders, that: self.spec.version == '3.10' }
          - if: vars.ending == 'fails'
            patch: { for: Queue/default/orders, merge: { status: { conditions: [{ type: Failed, status: "True", reason: NoDisk }] } } }
          - if: vars.ending == 'succeeds'
            steps:
              # The new version is reported early, beside a Ready from before.
              - patch: { for: Queue/default/orders, merge: { status: { version: "3.10" } } }
              - patch: { for: Queue/default/orders, merge: { status: { seen: "3.10", conditions: [{ type: Ready, status: "False" }] } } }
              - patch: { for: Queue/default/orders, merge: { status: { updated: 3, conditions: [{ type: Ready, status: "True" }] } } }
---
apiVersion: uplevel/v1
kind: Targets
targets:
  - name: queue
    for: Queue.example.com
    request: { merge: { spec: { version: "${version}" } } }
    version: self.?status.version.orValue('')
    done:
      - that: self.status.seen == self.spec.version
        missing: has a spec that its operator has not seen
      - that: self.condition('Ready').status == 'True'
    failed: self.condition('Failed').status == 'True'
    message: has {{ describe(self.condition('Failed')) }}
    progress: self.?status.updated.orValue(0)
    within: 5m
