# yaml-language-server: $schema=../schemas/suite.json
apiVersion: uplevel/v1
kind: Suite
name: "NAME"
description: Say here what this suite proves.
vars:
  greeting: hello # --set greeting=… overrides it
steps:
  - name: put something on the cluster
    apply:
      cluster: hub
      objects:
        - apiVersion: v1
          kind: ConfigMap
          metadata: { name: uplevel-sample, namespace: default }
          data: { greeting: "${greeting}" }
  - upgrade: { cluster: hub, to: "${to}" }
  - name: it is still there
    assert:
      cluster: hub
      for: ConfigMap/default/uplevel-sample
      matches: { data: { greeting: "${greeting}" } }
# A rule holds for the whole run. The built-in ones apply too.
rules:
  - name: "NAME-nodes-come-back"
    for: Node
    always: self.condition('Ready').status == 'True'
    tolerate: 30m
