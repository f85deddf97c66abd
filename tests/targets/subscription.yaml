apiVersion: uplevel/v1
kind: Suite
name: subscription
steps:
  - apply:
      objects:
        - { apiVersion: operators.coreos.com/v1, kind: ClusterServiceVersion, metadata: { name: db.v1.0.0 }, spec: { version: 1.0.0 }, status: { phase: Succeeded } }
        - { apiVersion: operators.coreos.com/v1, kind: InstallPlan, metadata: { name: to-1.1.0 }, spec: { approved: false, clusterServiceVersionNames: [db.v1.1.0] }, status: { phase: RequiresApproval } }
        - { apiVersion: operators.coreos.com/v1, kind: InstallPlan, metadata: { name: to-1.2.0 }, spec: { approved: false, clusterServiceVersionNames: [db.v1.2.0] }, status: { phase: RequiresApproval } }
        - { apiVersion: operators.coreos.com/v1, kind: InstallPlan, metadata: { name: to-1.3.0 }, spec: { approved: false, clusterServiceVersionNames: [db.v1.3.0] }, status: { phase: RequiresApproval } }
        - apiVersion: operators.coreos.com/v1
          kind: Subscription
          metadata: { name: db }
          spec: { channel: old, installPlanApproval: Manual }
          status: { installedCSV: db.v1.0.0, currentCSV: db.v1.0.0, state: AtLatestKnown }
  - parallel:
      - steps:
          - upgrade: { for: Subscription/default/db, to: 1.2.0, channel: new }
          - assert: { for: ClusterServiceVersion, count: 1, that: self.spec.version == '1.2.0' }
      - steps:
          - wait: { for: Subscription/default/db, that: self.spec.channel == 'new' }
          - patch: { for: Subscription/default/db, merge: { status: { currentCSV: db.v1.1.0, installPlanRef: { name: to-1.1.0 } } } }
          - wait: { for: InstallPlan/default/to-1.1.0, that: self.spec.approved }
          - apply: { objects: [{ apiVersion: operators.coreos.com/v1, kind: ClusterServiceVersion, metadata: { name: db.v1.1.0 }, spec: { version: 1.1.0, replaces: db.v1.0.0 }, status: { phase: Succeeded } }] }
          - patch: { for: InstallPlan/default/to-1.1.0, merge: { status: { phase: Complete } } }
          - patch: { for: Subscription/default/db, merge: { status: { installedCSV: db.v1.1.0, currentCSV: db.v1.2.0, installPlanRef: { name: to-1.2.0 } } } }
          - delete: { for: ClusterServiceVersion/default/db.v1.0.0 }
          - wait: { for: InstallPlan/default/to-1.2.0, that: self.spec.approved }
          - apply: { objects: [{ apiVersion: operators.coreos.com/v1, kind: ClusterServiceVersion, metadata: { name: db.v1.2.0 }, spec: { version: 1.2.0, replaces: db.v1.1.0 }, status: { phase: Succeeded } }] }
          - patch: { for: InstallPlan/default/to-1.2.0, merge: { status: { phase: Complete } } }
          - patch: { for: Subscription/default/db, merge: { status: { installedCSV: db.v1.2.0, currentCSV: db.v1.3.0, installPlanRef: { name: to-1.3.0 } } } }
          - delete: { for: ClusterServiceVersion/default/db.v1.1.0 }
  - assert: { for: InstallPlan/default/to-1.3.0, that: "!self.spec.approved" }
