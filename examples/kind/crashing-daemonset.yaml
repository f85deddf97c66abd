# yaml-language-server: $schema=../../schemas/suite.json
# Fails on purpose: cargo xtask e2e --profile kind --suite examples/kind/crashing-daemonset.yaml
apiVersion: uplevel/v1
kind: Suite
name: crashing-daemonset
description: A node agent that works before the upgrade, and crash-loops on the new kubelet.
steps:
  - apply:
      objects:
        - apiVersion: apps/v1
          kind: DaemonSet
          metadata: { name: node-agent }
          spec:
            selector: { matchLabels: &agent { app: node-agent } }
            template:
              metadata: { labels: *agent }
              spec:
                volumes: [{ name: kind, hostPath: { path: /kind } }]
                containers:
                  - name: agent
                    image: ${busybox}
                    volumeMounts: [{ name: kind, mountPath: /kind, readOnly: true }]
                    readinessProbe: { exec: { command: [test, -e, /tmp/ready] }, periodSeconds: 2, timeoutSeconds: 10 }
                    command:
                      - sh
                      - -c
                      - |
                        echo "node-agent starting, built for v${from}"
                        while [ "$(cat /kind/version)" = v${from} ]; do touch /tmp/ready; sleep 1; done
                        echo "fatal: kubelet $(cat /kind/version) is not supported"
                        exit 1
  - wait: { for: DaemonSet/default/node-agent, that: "self.status.?numberAvailable.orValue(0) == 2" }
  - upgrade: { to: "${to}" }
