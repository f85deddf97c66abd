# yaml-language-server: $schema=../schemas/suite.json
apiVersion: uplevel/v1
kind: Suite
name: workloads-after
description: Checks that what workloads-before made still works.
vars:
  busybox: busybox:1.37
steps:
  - name: the Deployment serves
    wait: { for: Deployment/uplevel-workloads/web, that: &ready "self.?status.readyReplicas.orValue(0) == self.spec.replicas" }
  - name: the ReplicaSet serves
    wait: { for: ReplicaSet.apps/uplevel-workloads/replicas, that: *ready }
  - name: the StatefulSet serves
    wait: { for: StatefulSet/uplevel-workloads/members, that: *ready }
  - name: the DaemonSet reached the Service by name from every node
    wait:
      for: DaemonSet/uplevel-workloads/lookups
      that: self.status.desiredNumberScheduled > 0 && self.status.numberReady == self.status.desiredNumberScheduled
  - name: the first Job is still complete
    assert: { for: Job.batch/uplevel-workloads/before, that: &complete "self.condition('Complete').status == 'True'" }
  - name: start a second Job
    apply:
      namespace: uplevel-workloads
      objects:
        - apiVersion: batch/v1
          kind: Job
          metadata: { name: after }
          spec:
            template:
              spec:
                restartPolicy: Never
                containers:
                  - name: check
                    image: ${busybox}
                    env: [{ name: KEY, valueFrom: { secretKeyRef: { name: key, key: key } } }]
                    command: [sh, -exc, "test \"$KEY\" = 'kept through it'; until timeout 5 wget -qO- http://web | grep 'made before'; do sleep 1; done"]
  - name: it reads the Secret, and the ConfigMap through the Service
    wait: { for: Job.batch/uplevel-workloads/after, that: *complete }
