apiVersion: uplevel/v1
kind: Suite
name: long
steps:
  - run: [sh, -c, "echo once >>count; echo kept"]
    save: { word: stdout }
  - upgrade: { cluster: hub, to: "${to}" }
  - assert: { for: ClusterVersion/version, that: vars.word == 'kept' }
finally:
  - run: [sh, -c, "echo tidy >>count"]
