# yaml-language-server: $schema=../schemas/profile.json
apiVersion: uplevel/v1
kind: Profile
name: kubernetes
description: Plain Kubernetes in the sandbox, upgraded by one minor version. With --kubeconfig, it is any cluster.
provider: sandbox
clusters: [cluster]
suites: [kubernetes-upgrade]
from: 1.31.4
to: 1.32.3
vars:
  masters: 1
  workers: 2
  nodePool: workers
  # Helm and your own operator take real time.
  speedup: 30
