apiVersion: uplevel/v1
kind: Suite
name: command
description: A command fails. One workload broke before it began, and another breaks while it runs.
steps:
  - apply:
      objects:
        - { apiVersion: v1, kind: Namespace, metadata: { name: earlier } }
        - { apiVersion: v1, kind: Namespace, metadata: { name: commanded } }
  - apply: { files: [commanded.yaml], namespace: earlier }
  - wait: { for: Deployment/earlier/app, that: "self.condition('ReplicaFailure').status == 'True'" }
  - parallel:
      - run: [sh, -c, "touch begun; until [ -e broken ]; do sleep 0.1; done; exit 1"]
      - steps:
          - run: [sh, -c, "until [ -e begun ]; do sleep 0.1; done"]
          - apply: { files: [commanded.yaml], namespace: commanded }
          - wait: { for: Deployment/commanded/app, that: "self.condition('ReplicaFailure').status == 'True'" }
          - run: [touch, broken]
