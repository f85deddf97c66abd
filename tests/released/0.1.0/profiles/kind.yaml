# yaml-language-server: $schema=../schemas/profile.json
apiVersion: uplevel/v1
kind: Profile
name: kind
description: A real kind cluster with two workers, upgraded by one minor version with kubeadm. It needs Docker.
provider: kind
suites: [kind-upgrade]
from: 1.33.4
to: 1.34.3
vars:
  # The cluster holds nothing but what is under test, and no machine in it has to reboot.
  platformNamespaces: .*
  drainTolerance: 5m
  nodeTolerance: 5m
  workloadStall: 5m
  # The one etcd and the one API server are each replaced, and then restarted by the new kubelet.
  apiBudget: 8m
tune:
  no-crash-loops: { tolerate: 4m }
  crashes-do-not-recur: { spells: 4 }
