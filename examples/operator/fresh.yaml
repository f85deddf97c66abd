apiVersion: uplevel/v1
kind: Suite
name: widgets-fresh
description: A fresh install of version 2, which `compare --state` holds the upgrade against.
vars: { port: 9443 }
steps:
  - parallel:
      - upgrade: { helm: widgets/operator, chart: v2/chart }
      - start: { name: operator, command: [kopf, run, -A, --standalone, v2/main.py], env: { PORT: "${port}" },
                 service: widgets/operator, ports: { 443: "${port}" } }
  - upgrade: { to: "${to}" }
  - apply: { namespace: widgets, files: [widgets.yaml] }
  - wait: { for: Widget, that: "self.?status.operator.orValue(0) == 2" }
