apiVersion: uplevel/v1
kind: Suite
name: widgets
description: The operator goes from 1 to 2, and Kubernetes by one minor version. No widget changes.
vars: { break: nothing, port: 9443 }
steps:
  - upgrade: { helm: widgets/operator, chart: v1/chart }
  - start: { name: operator, command: [kopf, run, -A, --standalone, v1/main.py], service: widgets/operator }
  - apply: { namespace: widgets, files: [widgets.yaml] }
  - wait: { for: Widget, that: "self.?status.operator.orValue(0) == 1" }
  - snapshot: { name: widgets, for: Widget }
  - parallel:
      - upgrade: { helm: widgets/operator, chart: v2/chart, set: { break: "${break}" } }
      - start: { name: operator, command: [kopf, run, -A, --standalone, v2/main.py], env: { PORT: "${port}" },
                 service: widgets/operator, ports: { 443: "${port}" } }
  - upgrade: { to: "${to}" }
  - assert: { unchanged: widgets, ignore: [status, metadata.annotations] }
  - wait: { for: Widget, that: "self.?status.operator.orValue(0) == 2" }
