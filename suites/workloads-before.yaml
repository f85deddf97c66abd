# yaml-language-server: $schema=../schemas/suite.json
apiVersion: uplevel/v1
kind: Suite
name: workloads-before
description: Makes one workload of each usual kind. Include it before an upgrade, and workloads-after behind it.
vars:
  busybox: busybox:1.37
steps:
  - name: create the workloads
    apply:
      namespace: uplevel-workloads
      wait: true
      objects:
        - { apiVersion: v1, kind: Namespace, metadata: { name: uplevel-workloads, labels: { uplevel/workloads: kept } } }
        - { apiVersion: v1, kind: ConfigMap, metadata: { name: page }, data: { index.html: made before the upgrade } }
        - { apiVersion: v1, kind: Secret, metadata: { name: key }, stringData: { key: kept through it } }
        - { apiVersion: v1, kind: Service, metadata: { name: web }, spec: { selector: { app: web }, ports: [{ port: 80, targetPort: 8080 }] } }
        - { apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: { name: web }, spec: { maxUnavailable: 1, selector: { matchLabels: { app: web } } } }
        - apiVersion: apps/v1
          kind: Deployment
          metadata: { name: web }
          spec:
            replicas: 2
            selector: { matchLabels: &web { app: web } }
            template:
              metadata: { labels: *web }
              spec: &server
                topologySpreadConstraints:
                  - { maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: { matchLabels: *web } }
                volumes: [{ name: page, configMap: { name: page } }]
                containers:
                  - name: httpd
                    image: ${busybox}
                    # It serves on until every kube-proxy has dropped it.
                    command: [sh, -c, "trap 'sleep 10; exit' TERM; httpd -f -p 8080 -h /page & wait"]
                    volumeMounts: [{ name: page, mountPath: /page }]
                    readinessProbe: { httpGet: { port: 8080 }, periodSeconds: 2, timeoutSeconds: 10 }
        - apiVersion: apps/v1
          kind: ReplicaSet
          metadata: { name: replicas }
          spec: { selector: { matchLabels: &replicas { app: replicas } }, template: { metadata: { labels: *replicas }, spec: *server } }
        - apiVersion: apps/v1
          kind: StatefulSet
          metadata: { name: members }
          spec: { serviceName: members, selector: { matchLabels: &members { app: members } }, template: { metadata: { labels: *members }, spec: *server } }
        - apiVersion: apps/v1
          kind: DaemonSet
          metadata: { name: lookups }
          spec:
            selector: { matchLabels: &lookups { app: lookups } }
            template:
              metadata: { labels: *lookups }
              spec:
                volumes: [{ name: tally, emptyDir: {} }]
                containers:
                  - name: client
                    image: ${busybox}
                    volumeMounts: [{ name: tally, mountPath: /tally }]
                    # Each second it looks the Service up and fetches from its pods, counting from its first success.
                    command:
                      - sh
                      - -c
                      - |
                        trap exit TERM
                        fetch() { timeout 5 wget -qO /dev/null http://web; }
                        until fetch; do sleep 1; done
                        asked=0 failed=0
                        while :; do
                          fetch || failed=$((failed + 1))
                          asked=$((asked + 1))
                          echo "$failed $asked" >/tally/new && mv /tally/new /tally/counts
                          sleep 1
                        done
                    # It is ready while 99% have succeeded. A short run may lose five.
                    readinessProbe:
                      periodSeconds: 2
                      timeoutSeconds: 10
                      exec:
                        command:
                          - sh
                          - -c
                          - read -r failed asked </tally/counts; echo "$failed of $asked requests failed"; [ "$failed" -le 5 ] || [ $((failed * 100)) -le "$asked" ]
        - apiVersion: batch/v1
          kind: Job
          metadata: { name: before }
          spec: { template: { spec: { restartPolicy: Never, containers: [{ name: done, image: "${busybox}", command: ["true"] }] } } }
  - name: the first Job completes
    wait: { for: Job.batch/uplevel-workloads/before, that: "self.condition('Complete').status == 'True'" }

rules:
  - &intact
    name: workloads-intact
    description: What workloads-before made is neither deleted nor respecified.
    for: "*.apps"
    namespace: uplevel-workloads
    if: "!has(self.metadata.ownerReferences)"
    onChange: self.metadata.generation == oldSelf.metadata.generation
    onDelete: "false"
    message: was changed or deleted
  - { <<: *intact, name: workloads-job-intact, for: Job.batch/before }
  - { <<: *intact, name: workloads-config-map-intact, for: ConfigMap/page, onChange: self.data == oldSelf.data }
  - { <<: *intact, name: workloads-secret-intact, for: Secret/key, onChange: self.data == oldSelf.data }
waivers:
  - { rule: preflight-interrupted-workloads, for: Deployment/uplevel-workloads/web, reason: it only has to work again afterwards }
  - { rule: preflight-interrupted-workloads, for: StatefulSet/uplevel-workloads/members, reason: it only has to work again afterwards }
