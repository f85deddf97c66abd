# yaml-language-server: $schema=../schemas/suite.json
apiVersion: uplevel/v1
kind: Suite
name: kind-upgrade
description: Control plane, then workers, then one worker fewer and one more, under a workload that must lose no request.
vars:
  allow: "" # preflight checks to go past, such as --set allow=budgets
  webInterval: 250ms
steps:
  - name: create the workload
    apply:
      namespace: uplevel
      objects:
        - { apiVersion: v1, kind: Namespace, metadata: { name: uplevel } }
        - { apiVersion: v1, kind: ConfigMap, metadata: { name: page }, data: { index.html: made before the upgrade } }
        - { apiVersion: v1, kind: Secret, metadata: { name: key }, stringData: { key: kept through it } }
        - apiVersion: apps/v1
          kind: Deployment
          metadata: { name: web }
          spec:
            replicas: 2
            selector: { matchLabels: &web { app: web } }
            template:
              metadata: { labels: *web }
              spec:
                topologySpreadConstraints:
                  - { maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: { matchLabels: *web } }
                volumes: &volumes [{ name: page, configMap: { name: page } }]
                containers:
                  - &server
                    name: httpd
                    image: ${busybox}
                    command: [sh, -c, "trap exit TERM; httpd -f -p 8080 -h /page & wait"]
                    volumeMounts: [{ name: page, mountPath: /page }]
                    readinessProbe: { httpGet: { port: 8080 }, periodSeconds: 2, timeoutSeconds: 10 }
                    # It serves on until every kube-proxy has dropped it.
                    lifecycle: { preStop: { sleep: { seconds: 10 } } }
        - apiVersion: policy/v1
          kind: PodDisruptionBudget
          metadata: { name: web }
          spec: { minAvailable: 1, selector: { matchLabels: *web } }
        - apiVersion: v1
          kind: Service
          metadata: { name: web }
          spec: { type: NodePort, selector: *web, ports: [{ port: 80, targetPort: 8080 }] }
        - apiVersion: apps/v1
          kind: DaemonSet
          metadata: { name: agent }
          spec:
            selector: { matchLabels: { app: agent } }
            template:
              metadata: { labels: { app: agent } }
              spec: { volumes: *volumes, containers: [*server] }
        - apiVersion: batch/v1
          kind: Job
          metadata: { name: before }
          spec: &check
            template:
              spec:
                restartPolicy: Never
                containers:
                  - name: check
                    image: ${busybox}
                    env: [{ name: KEY, valueFrom: { secretKeyRef: { name: key, key: key } } }]
                    command:
                      - sh
                      - -exc
                      - |
                        test "$KEY" = 'kept through it'
                        until timeout 5 wget -qO- http://web | grep 'made before the upgrade'; do sleep 1; done
  - name: a Job reads the Secret and reaches the Service
    timeout: 5m
    wait: { for: Job/uplevel/before, that: &complete "self.condition('Complete').status == 'True'" }
  - name: both replicas serve
    timeout: 5m
    wait: &serving { for: Deployment/uplevel/web, that: "self.?status.availableReplicas.orValue(0) == 2" }
  - probe: { service: uplevel/web, interval: "${webInterval}", contains: made before the upgrade, budget: 0s }

  - name: upgrade the control plane
    timeout: 30m
    upgrade: { to: "${to}", allow: "${allow}" }
  - name: upgrade the workers
    timeout: 30m
    upgrade: { nodePool: "${nodePool}", to: "${to}", allow: "${allow}" }
  - { name: remove a worker, scale: { nodePool: "${nodePool}", by: -1 }, timeout: 15m }
  - { name: add a worker, scale: { nodePool: "${nodePool}", by: 1 }, timeout: 15m }

  - name: every kubelet runs the server's version
    assert: { for: Node, that: self.status.nodeInfo.kubeletVersion == cluster.to }
  - name: both replicas still serve
    timeout: 5m
    wait: *serving
  - name: the DaemonSet serves on every worker
    timeout: 5m
    wait:
      for: DaemonSet/uplevel/agent
      that: self.status.desiredNumberScheduled > 0 && self.status.?numberAvailable.orValue(0) == self.status.desiredNumberScheduled
  - name: the first Job is still complete
    assert: { for: Job/uplevel/before, that: *complete }
  - name: start a second Job
    apply:
      namespace: uplevel
      objects: [{ apiVersion: batch/v1, kind: Job, metadata: { name: after }, spec: *check }]
  - name: it too reads the Secret and reaches the Service
    timeout: 5m
    wait: { for: Job/uplevel/after, that: *complete }

rules:
  - &intact
    name: deployment-intact
    description: What was made before the upgrade is neither deleted nor respecified.
    for: Deployment/uplevel/web
    onChange: self.metadata.generation == oldSelf.metadata.generation
    onDelete: "false"
    message: was changed or deleted
  - { <<: *intact, name: daemon-set-intact, for: DaemonSet/uplevel/agent }
  - { <<: *intact, name: job-intact, for: Job/uplevel/before }
  - { <<: *intact, name: config-map-intact, for: ConfigMap/uplevel/page, onChange: self.data == oldSelf.data }
  - { <<: *intact, name: secret-intact, for: Secret/uplevel/key, onChange: self.data == oldSelf.data }
