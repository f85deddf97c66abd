# yaml-language-server: $schema=../schemas/suite.json
apiVersion: uplevel/v1
kind: Suite
name: z-stream
description: A patch release of the same minor, with every node on it afterwards.
steps:
  - name: the release is of the same minor
    assert:
      cluster: hub
      for: ClusterVersion/version
      that: "!isVersion(vars.to) || version(vars.to).kubernetes == version(cluster.to).kubernetes"
  - include: openshift-upgrade
