apiVersion: apps/v1
kind: Deployment
metadata: { name: operator }
spec:
  replicas: 2
  selector: { matchLabels: { app: operator } }
  template:
    metadata: { labels: { app: operator } }
    spec:
      serviceAccountName: operator
      {{- if eq .Values.break "scheduling" }}
      nodeSelector: { example.com/no-such: node }
      {{- end }}
      containers:
        - name: operator
          image: widget-operator:{{ ternary "unpublished" "2" (eq .Values.break "image") }}
          env: [{ name: POD_IP, valueFrom: { fieldRef: { fieldPath: status.podIP } } }]
          readinessProbe: { tcpSocket: { port: 9443 }, periodSeconds: 2 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: operator }
spec: { maxUnavailable: 1, selector: { matchLabels: { app: operator } } }
---
apiVersion: v1
kind: Service
metadata: { name: operator }
spec:
  selector: { app: {{ ternary "webhook" "operator" (eq .Values.break "webhook") }} }
  ports: [{ port: 443, targetPort: 9443 }]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations: { helm.sh/hook: post-upgrade }
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - { name: migrate, image: "widget-operator:2", command: [{{ ternary "false" "true" (eq .Values.break "hook") | quote }}] }
