# Three shards as a Kubernetes Indexed Job. docs/guides/ci.md says how to start it and merge its results.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: uplevel-results
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: { storage: 5Gi }
---
apiVersion: batch/v1
kind: Job
metadata:
  name: uplevel-nightly
spec:
  completionMode: Indexed
  completions: 3
  parallelism: 3
  # A failure is a result. It is not retried, and it stops no other shard.
  backoffLimitPerIndex: 0
  activeDeadlineSeconds: 7200
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      nodeSelector: { kubernetes.io/arch: amd64 }
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532 # OpenShift chooses its own: leave this line out there
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: uplevel
          image: registry.example.com/uplevel:latest # built from the Containerfile
          command: [sh, -c]
          # Kubernetes counts from 0. `exec` lets uplevel hear SIGTERM.
          args:
            - >-
              shard=$(expr "$JOB_COMPLETION_INDEX" + 1);
              exec uplevel e2e --profile /profiles/nightly.yaml --shard "$shard/3" --batch "$JOB" --artifacts "/results/$JOB/$shard"
          env:
            # A name and a folder for each Job, so that one night's shard cannot stand in for another's.
            - name: JOB
              valueFrom: { fieldRef: { fieldPath: "metadata.labels['batch.kubernetes.io/controller-uid']" } }
          resources:
            requests: { cpu: "2", memory: 3Gi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: profiles, mountPath: /profiles }
            - { name: results, mountPath: /results }
      volumes:
        - { name: profiles, configMap: { name: uplevel-profiles } }
        - { name: results, persistentVolumeClaim: { claimName: uplevel-results } }
