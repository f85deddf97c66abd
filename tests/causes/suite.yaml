apiVersion: uplevel/v1
kind: Suite
name: causes
description: Each namespace breaks in a way of its own.
steps:
  - apply: { files: [obstacles.yaml], cleanup: false }
  - wait: { for: ResourceQuota/rationed/none, that: has(self.status.hard) }
  - wait: { for: CustomResourceDefinition/widgets.example.com, that: "self.condition('Established').status == 'True'" }
  - apply: { files: [workloads.yaml], cleanup: false }
  # The garbage collector deletes it, since a `delete` step would wait until it is gone.
  - patch:
      for: Namespace/leaving
      merge: { metadata: { ownerReferences: [{ apiVersion: v1, kind: Node, name: gone, uid: gone }] } }
  - wait: { for: Namespace/leaving, that: "self.condition('NamespaceFinalizersRemaining').status == 'True'" }
  - apply:
      cleanup: false
      objects:
        - apiVersion: apiregistration.k8s.io/v1
          kind: APIService
          metadata: { name: v1.absent.example.com }
          spec:
            group: absent.example.com
            version: v1
            groupPriorityMinimum: 100
            versionPriority: 100
            insecureSkipTLSVerify: true
            service: { namespace: policy, name: absent }
  - wait: { for: APIService/v1.absent.example.com, that: "self.condition('Available').reason == 'ServiceNotFound'" }
  - wait: { for: Deployment, that: "self.metadata.name != 'app' || self.metadata.namespace == 'stateful' || self.condition('ReplicaFailure').status == 'True'" }
