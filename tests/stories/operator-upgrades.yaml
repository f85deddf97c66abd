- rule: crd-keeps-fields
  given: [&schemas { event: { kind: { cluster: hub, kind: SchemaChange.uplevel, access: unordered } } }]
  fails:
    - SchemaChange.uplevel/a: { crd: &crd widgets.example.com, problems: [{ effect: pruned, field: spec.size, what: is gone, objects: Widget/a }] }
  severity: error
  blame: &blamed [CustomResourceDefinition/widgets.example.com]
  holds: &harmless [SchemaChange.uplevel/a: { crd: *crd, problems: [] }]

- rule: crd-keeps-fields # Its controller writes a status again.
  given: [*schemas]
  fails:
    - SchemaChange.uplevel/a: { crd: *crd, problems: [{ effect: pruned, field: status.note, what: is gone, objects: Widget/a }] }
  severity: warning
  blame: *blamed

- rule: crd-keeps-objects-valid
  given: [*schemas]
  fails:
    - SchemaChange.uplevel/a: { crd: *crd, problems: [{ effect: invalid, field: spec.size, what: is too small, objects: Widget/a }] }
  blame: *blamed
  holds: *harmless

- rule: crd-keeps-defaults
  given: [*schemas]
  fails:
    - SchemaChange.uplevel/a: { crd: *crd, problems: [{ effect: defaulted, field: spec.size, what: now defaults to 1, objects: Widget/a }] }
  blame: *blamed
  holds: *harmless

- rule: conversion-webhook-answers
  driven: true
  given:
    - event: { kind: { cluster: hub, kind: CustomResourceDefinition.apiextensions.k8s.io, access: watched } }
    - event: { kind: { cluster: hub, kind: Service, access: watched } }
  start:
    - &helm { event: { stepStart: { step: 0, name: up, action: upgrade, cluster: hub, object: Release.helm.sh/shop/web, allow: [], expectsRefusal: false } } }
    - 1s
    - Service/shop/convert: { spec.selector: { app: convert } }
    - CustomResourceDefinition.apiextensions.k8s.io/widgets.example.com:
        spec: { versions: [name: v1, name: v2], conversion: { webhook: { clientConfig: { service: { namespace: shop, name: convert } } } } }
  fails: [Pod/shop/other: { status.phase: Running, Ready: "True" }, 16m]
  blame: [Service/shop/convert, CustomResourceDefinition/widgets.example.com]
  holds: [5m, Pod/shop/convert: { metadata.labels: { app: convert }, status.phase: Running, Ready: "True" }, 1h]

- rule: custom-resource-kept
  driven: true
  given: [Widget/shop/a: {}, Widget/shop/part: { metadata.ownerReferences: [{ kind: Widget, name: a }] }]
  start: [*helm]
  fails: [Widget/shop/a: null]
  severity: error
  blame: [Widget/shop/a]
  holds: [Widget/shop/part: null]

- rule: custom-resource-kept # The suite's own command may have meant to.
  driven: true
  given: [Widget/shop/a: {}]
  fails:
    - event: { stepStart: { step: 0, name: up, action: run, cluster: hub, object: null, allow: [], expectsRefusal: false } }
    - Widget/shop/a: null
  severity: warning
  blame: [Widget/shop/a]
  holds:
    - event: { stepStart: { step: 0, name: up, action: delete, cluster: hub, object: null, allow: [], expectsRefusal: false } }
    - Widget/shop/a: null

- rule: operands-left-alone
  driven: true
  given:
    - StatefulSet/shop/a: { metadata.ownerReferences: [{ apiVersion: example.com/v1, kind: Widget, name: a }], spec.template: { spec: { hostname: a } } }
  fails: [*helm, &rolls { StatefulSet/shop/a: { spec.template: { spec: { hostname: b } } } }]
  blame: [StatefulSet/shop/a]
  holds:
    - event: { stepStart: { step: 0, name: up, action: upgrade, cluster: hub, object: Widget/shop/a, allow: [], expectsRefusal: false } }
    - *rolls

- rule: process-keeps-running
  given: [event: { kind: { cluster: hub, kind: Process.uplevel, access: unordered } }]
  start: [Process.uplevel/operator: { status: {} }]
  fails: [Process.uplevel/operator: { status: { ended: "exit status: 1", said: panic } }, 3s]
  blame: [Process/operator]
  holds: [Process.uplevel/operator: null, 3s]
