# yaml-language-server: $schema=../schemas/rules.json
apiVersion: uplevel/v1
kind: Rules
description: What the upgrade of an operator or a chart must not do, however it was applied.
vars:
  # How long a Helm release, an `apply` that waits, or an object with a target may make no progress.
  upgradeStall: 15m
rules:
  - &schema
    name: crd-keeps-fields
    description: A change to a CRD prunes no field that a stored object has.
    for: SchemaChange.uplevel
    optional: true
    let:
      problems: self.problems.filter(p, p.effect == 'pruned')
    onCreate: size(problems) == 0
    # A controller writes its status again, and OpenShift migrates its own kinds.
    warnIf: problems.all(p, p.field.matches('^status\\b')) || self.crd.endsWith('.openshift.io') || cluster.phase != 'settled'
    blame: "{'apiVersion': 'apiextensions.k8s.io/v1', 'kind': 'CustomResourceDefinition', 'metadata': {'name': self.crd}}"
    message: "{{ problems.map(p, p.field + ' ' + p.what + ', in ' + p.objects).join('; ') }}"

  - <<: *schema
    name: crd-keeps-objects-valid
    description: A change to a CRD makes no stored object invalid.
    let:
      problems: self.problems.filter(p, p.effect == 'invalid')

  - <<: *schema
    name: crd-keeps-defaults
    description: A change to a CRD's defaults changes no stored object.
    let:
      problems: self.problems.filter(p, p.effect == 'defaulted' && !p.field.matches('^status\\b'))
    if: cluster.phase == 'settled'
    severity: warning

  - name: conversion-webhook-answers
    description: A CRD's conversion webhook has a Service with a ready pod.
    for: CustomResourceDefinition.apiextensions.k8s.io
    optional: true
    with:
      service:
        kind: Service
        name: self.?spec.conversion.webhook.clientConfig.service.name.orValue('')
        namespace: self.?spec.conversion.webhook.clientConfig.service.namespace.orValue('')
        optional: true
      pods:
        kind: Pod
        namespace: "service == null ? '' : service.metadata.namespace"
        selector: "service == null ? null : {'matchLabels': service.spec.?selector.orValue({})}"
    # With one version there is nothing to convert. A capture may have left the Service or its pods out.
    if: run.planned && self.?spec.conversion.webhook.clientConfig.service.hasValue() && size(self.spec.versions) > 1
    atEnd: service != null && (!has(service.spec.selector) || pods.exists(p, p.condition('Ready').status == 'True'))
    tolerate: ${recoveryTolerance}
    warnIf: onset == 'before'
    diagnose: true
    message: has no ready pod to answer its conversion webhook

  - name: custom-resource-kept
    description: An upgrade of a chart or an operator deletes no custom resource that has no owner.
    for: "*"
    optional: true
    # Their controllers replace these as part of an upgrade.
    except:
      - "*.k8s.io"
      - "*.x-k8s.io"
      - "*.openshift.io"
      - "*.metal3.io"
      - "*.operators.coreos.com"
    let:
      upgrading: >-
        run.steps.exists(s, s.action == 'apply' || (s.action == 'upgrade' && s.?object.kind.orValue('') in ['Release', 'Subscription', 'ClusterExtension']))
      asked: run.steps.exists(s, s.action == 'delete') || run.requests.exists(r, r.action == 'delete')
    if: >-
      self.apiVersion.contains('.') && !has(self.metadata.ownerReferences) && run.planned
      && self.annotation('helm.sh/hook') == ''
    onDelete: asked || cluster.phase != 'settled'
    # At any other time, a command of the suite's or the operator itself may have meant to.
    warnIf: "!upgrading"
    message: was deleted, and no step asked for that

  - name: operands-left-alone
    description: An operator restarts the pods of a custom resource only when that resource is changed.
    for: "*.apps"
    optional: true
    except: [ReplicaSet.apps, ControllerRevision.apps]
    let:
      owners: >-
        self.metadata.?ownerReferences.orValue([]).filter(o, o.apiVersion.contains('.')
          && !o.apiVersion.matches('(k8s\\.io|openshift\\.io|operators\\.coreos\\.com|operatorframework\\.io)/'))
      changed: >-
        run.requests.exists(r, r.object.kind == owners[0].kind && r.object.name == owners[0].name
          && (r.action in ['patch', 'upgrade', 'run'] || r.generation > 1))
    if: run.planned && size(owners) > 0 && cluster.phase == 'settled'
    onChange: >-
      self.spec.template == oldSelf.spec.template || changed
      || run.steps.exists(s, s.action == 'patch' || s.?object.kind.orValue('') == owners[0].kind)
    severity: warning
    message: had its pods restarted by the operator of {{ owners[0].kind }}/{{ owners[0].name }}, which no step had changed

  - name: process-keeps-running
    description: A process that a `start` step began runs until it is stopped or replaced.
    for: Process.uplevel
    optional: true
    always: "!has(self.status.ended)"
    halts: true
    message: "ended with {{ self.status.ended }}{{ self.status.said == '' ? '' : '; it last said: ' + self.status.said }}"
