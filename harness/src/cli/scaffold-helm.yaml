# yaml-language-server: $schema=../schemas/suite.json
apiVersion: uplevel/v1
kind: Suite
name: "%name%"
description: The previous release upgrades to this commit, and then survives a minor version of Kubernetes.
vars:
  # The previous release's chart: a path from this file, or an oci:// address. Until you set it, this commit's stands in.
  previous: "../%chart%"
steps:
  - name: install the previous release
    upgrade: { helm: "%release%/%release%", chart: "${previous}" }
  # Apply your custom resources here, and take the snapshot of those.
  - snapshot: { name: kept, for: %kept%, namespace: "%release%" }
  - name: upgrade the chart
    upgrade: { helm: "%release%/%release%", chart: "../%chart%" }
  - name: upgrade Kubernetes
    upgrade: { to: "${to}" }
  - assert: { unchanged: kept, ignore: [metadata.labels, metadata.annotations, status] }
