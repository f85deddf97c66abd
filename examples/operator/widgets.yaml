apiVersion: example.com/v1
kind: Widget
metadata: { name: blue }
spec: { colour: blue, size: 3 }
---
apiVersion: example.com/v1
kind: Widget
metadata: { name: red }
spec: { colour: red, size: 1 }
