# One workload in each namespace, none of which can run.
---
apiVersion: apps/v1
kind: Deployment
metadata: { namespace: hooked, name: app }
spec:
  selector: { matchLabels: { app: app } }
  template:
    metadata: { labels: { app: app } }
    spec: { containers: [{ name: app, image: app }] }
---
apiVersion: apps/v1
kind: Deployment
metadata: { namespace: rationed, name: app }
spec:
  selector: { matchLabels: { app: app } }
  template:
    metadata: { labels: { app: app } }
    spec: { containers: [{ name: app, image: app }] }
---
apiVersion: apps/v1
kind: Deployment
metadata: { namespace: nameless, name: app }
spec:
  selector: { matchLabels: { app: app } }
  template:
    metadata: { labels: { app: app } }
    spec: { serviceAccountName: robot, containers: [{ name: app, image: app }] }
---
apiVersion: apps/v1
kind: Deployment
metadata: { namespace: ranked, name: app }
spec:
  selector: { matchLabels: { app: app } }
  template:
    metadata: { labels: { app: app } }
    spec: { priorityClassName: urgent, containers: [{ name: app, image: app }] }
---
apiVersion: apps/v1
kind: Deployment
metadata: { namespace: limited, name: app }
spec:
  selector: { matchLabels: { app: app } }
  template:
    metadata: { labels: { app: app } }
    spec: { containers: [{ name: app, image: app, resources: { limits: { cpu: "1" } } }] }
---
apiVersion: apps/v1
kind: Deployment
metadata: { namespace: restricted, name: app }
spec:
  selector: { matchLabels: { app: app } }
  template:
    metadata: { labels: { app: app } }
    spec: { containers: [{ name: app, image: app }] }
---
apiVersion: apps/v1
kind: Deployment
metadata: { namespace: stateful, name: app }
spec:
  selector: { matchLabels: { app: app } }
  template:
    metadata: { labels: { app: app } }
    spec: { volumes: [{ name: data, persistentVolumeClaim: { claimName: data } }], containers: [{ name: app, image: app }] }
---
{ apiVersion: example.com/v1, kind: Widget, metadata: { namespace: leaving, name: held, finalizers: [example.com/keep] } }
---
apiVersion: example.com/v1
kind: Widget
metadata: { namespace: custom, name: app }
status: { conditions: [{ type: Ready, status: "False", reason: Broken, message: the widget part is down }] }
---
apiVersion: example.com/v1
kind: Widget
metadata: { namespace: custom, name: part }
status: { conditions: [{ type: Ready, status: "False", reason: NoQuorum }] }
