# yaml-language-server: $schema=../schemas/links.json
apiVersion: uplevel/v1
kind: Links
description: What holds for objects of any kind, and the refusals that any object's messages can tell of.
health:
  - for: "*"
    name: deleting
    let:
      finalizers: self.metadata.?finalizers.orValue([])
    unwell: has(self.metadata.deletionTimestamp)
    since: self.metadata.deletionTimestamp
    tolerate: 10m
    says: >-
      {{ describe(['has been terminating since ' + self.metadata.deletionTimestamp
        + (size(finalizers) > 0 ? ', held by the finalizer ' + finalizers.join(', ') : ''), self.trouble().says]) }}
    remedy: >-
      {{ size(finalizers) == 0 ? '' : 'Restore the controller that owns the finalizer. If it is gone for good, remove the finalizer by hand.' }}

  - for: "*"
    name: conventions
    fallback: true
    unwell: self.trouble().level != ''

  - for: "*"
    let:
      trouble: self.trouble()
    says: >-
      {{ trouble.level != '' ? trouble.says
        : describe((self.conditionsWith('Ready=True Ready=False Available=True Available=False') + [''])[0]) }}
    evidence: "{{ trouble.messages }}"

  - for: Backend
    let:
      errors: "[self.?status.new.error.orValue(''), self.?status.reused.error.orValue('')].filter(e, e != '')"
    says: "{{ self.spec.target }}: {{ (errors + ['no request failed'])[0] }}"

  - for: Process.uplevel
    unwell: has(self.status.ended)
    says: "{{ has(self.status.ended) ? describe(['ended with ' + self.status.ended, self.status.said]) : 'is running' }}"
    remedy: Read its output, which is under steps/ in the run's folder.

  - &webhook
    for: ValidatingWebhookConfiguration.admissionregistration.k8s.io
    let:
      closed: self.?webhooks.orValue([]).filter(w, w.?failurePolicy.orValue('Fail') == 'Fail').map(w, w.name)
    says: "{{ size(closed) == 0 ? 'admits requests' : 'refuses requests that ' + closed.join(', ') + ' denies or does not answer' }}"
    sharesBlame: true
    remedy: >-
      Get the webhook's pods serving, or meet its policy. If it blocks what those pods need, or has been left behind,
      exempt that namespace or delete this configuration.
  - { <<: *webhook, for: MutatingWebhookConfiguration.admissionregistration.k8s.io }

  - for: ValidatingAdmissionPolicy.admissionregistration.k8s.io
    says: denies the request
    remedy: Make the object meet the policy, or exempt it in the policy's binding.

  - for: CustomResourceDefinition.apiextensions.k8s.io
    let:
      service: self.?spec.conversion.webhook.clientConfig.service
    says: >-
      {{ describe([self.trouble().says, service.hasValue()
        ? 'converts its objects through the Service ' + service.value().namespace + '/' + service.value().name : '']) }}
    sharesBlame: true
    remedy: "{{ service.hasValue() ? 'If it is the conversion that fails, check that its Service is served and its caBundle is current.' : '' }}"

  - for: APIService.apiregistration.k8s.io
    unwell: self.condition('Available').status == 'False'
    says: "{{ describe(self.condition('Available')) }}"
    sharesBlame: true
    remedy: Check that the API server can reach the Service's pods. If the add-on is gone, delete this APIService.

  - for: ResourceQuota
    let:
      hard: self.?status.hard.orValue({})
    says: "has used {{ hard.map(k, k + ' ' + string(self.status.?used[?k].orValue('0')) + ' of ' + string(hard[k])).sort() }}"
    remedy: Raise the quota, or make room in it. A rolling update needs room for its surge pods.

  - for: LimitRange
    says: sets limits that the new pods do not meet
    remedy: Change the pods' requests and limits, or this range.

  - for: Namespace
    name: deleting
    unwell: has(self.metadata.deletionTimestamp)
    since: self.metadata.deletionTimestamp
    says: >-
      is terminating; {{ describe(self.conditionsWith('NamespaceDeletionDiscoveryFailure=True NamespaceDeletionContentFailure=True
      NamespaceDeletionGroupVersionParsingFailure=True NamespaceFinalizersRemaining=True NamespaceContentRemaining=True')) }}
    remedy: Find what remains in it, and restore the controller that owns the finalizer.

  - for: Namespace
    let:
      level: self.label('pod-security.kubernetes.io/enforce')
    says: "enforces the {{ level == '' ? 'default' : level }} Pod Security level"
    remedy: Make the pods meet that level, or change the label pod-security.kubernetes.io/enforce.

  - for: APIRequestCount.apiserver.openshift.io
    let:
      removed: self.?status.removedInRelease.orValue('')
    unwell: >-
      isVersion(removed) && isVersion(cluster.to) && version(removed).minor <= version(cluster.to).kubernetes
      && self.status.?requestCount.orValue(0) > 0
    says: was removed in Kubernetes {{ removed }}, and had {{ self.status.requestCount }} requests in the last day
    remedy: Upgrade the client to a version that uses the API's successor.

links:
  - &called
    from: "*"
    description: A message says that this webhook failed or refused.
    if: text.contains('webhook')
    to: ValidatingWebhookConfiguration.admissionregistration.k8s.io
    where: target.?webhooks.orValue([]).exists(w, text.replace('\\', '').contains('webhook "' + w.name + '"'))
    evenIfWell: true
  - { <<: *called, to: MutatingWebhookConfiguration.admissionregistration.k8s.io }

  - from: "*"
    description: A message says that this admission policy refused.
    if: text.contains('ValidatingAdmissionPolicy')
    to:
      kind: ValidatingAdmissionPolicy.admissionregistration.k8s.io
      name: text.findAll("ValidatingAdmissionPolicy '[^']+").map(m, m.split("'")[1])
    evenIfWell: true
    unrecorded: true

  - from: "*"
    description: A message says that this CRD's conversion webhook failed.
    if: text.contains('conversion webhook for')
    to: CustomResourceDefinition.apiextensions.k8s.io
    where: >-
      text.matches('conversion webhook for ' + target.spec.group + '/[a-z0-9]+, Kind=' + target.spec.names.kind + '\\b')
    evenIfWell: true

  - from: "*"
    description: A message says that a change to this CRD was refused.
    if: text.contains('CustomResourceDefinition') && text.contains('is invalid')
    to: CustomResourceDefinition.apiextensions.k8s.io
    where: text.replace('\\', '').contains('"' + target.metadata.name + '" is invalid')
    evenIfWell: true

  - from: "*"
    description: A message names the group of an aggregated API that is unavailable.
    if: self.kind != 'APIService' && text.contains('.')
    to: APIService.apiregistration.k8s.io
    where: has(target.spec.service) && text.contains(target.spec.group)

  - from: "*"
    description: A message says that this quota refused.
    if: "text.contains(' quota: ') && self.metadata.?namespace.orValue('') != ''"
    to:
      kind: ResourceQuota
      name: "text.findAll('(exceeded|failed) quota: [a-z0-9.-]+').map(m, m.split(' ')[2])"
    evenIfWell: true
    unrecorded: true

  - from: "*"
    description: A message says that a pod is outside a limit range.
    if: text.matches('is forbidden.*(maximum|minimum|ratio) .*per (Container|Pod)')
    to: { kind: LimitRange, namespace: "self.metadata.?namespace.orValue('')" }
    evenIfWell: true

  - &confined
    from: "*"
    description: A message says that the namespace's Pod Security level refused.
    if: text.contains('violates PodSecurity') && !has(self.metadata.ownerReferences)
    to: { kind: Namespace, name: "self.metadata.?namespace.orValue('')" }
    evenIfWell: true
    sharesBlame: always
    rank: 9
  # Its owner wrote the pod's template.
  - { <<: *confined, if: "text.contains('violates PodSecurity') && has(self.metadata.ownerReferences)", sharesBlame: never }

  - from: "*"
    description: A message says that a priority class does not exist.
    if: text.contains('no PriorityClass with name')
    to:
      kind: PriorityClass.scheduling.k8s.io
      name: text.findAll('PriorityClass with name [a-z0-9.-]+').map(m, m.split(' ')[3])
    missing: true
    unrecorded: true

  # A capture may hold only some namespaces' Services, so an absence counts only beside a refusal.
  - &served
    from: ValidatingWebhookConfiguration.admissionregistration.k8s.io
    description: The Service that answers it.
    with:
      services: Service
    if: size(services) > 0
    to: Service
    ref: self.?webhooks.orValue([]).filter(w, has(w.clientConfig.service)).map(w, w.clientConfig.service)
    missing: true
  - { <<: *served, from: MutatingWebhookConfiguration.admissionregistration.k8s.io }
  - <<: *served
    from: CustomResourceDefinition.apiextensions.k8s.io
    ref: self.?spec.conversion.webhook.clientConfig.service.orValue(null)
  - <<: *served
    from: APIService.apiregistration.k8s.io
    if: "true"
    ref: self.?spec.service.orValue(null)
    missing: false
  - <<: *served
    from: APIService.apiregistration.k8s.io
    description: Its Service, if the API server says that there is none.
    if: self.condition('Available').reason == 'ServiceNotFound'
    ref: self.?spec.service.orValue(null)

  - from: Namespace
    description: What is left in it, and is itself held up.
    if: health == 'deleting'
    to: "*"
    where: target.metadata.?namespace.orValue('') == self.metadata.name && has(target.metadata.deletionTimestamp)
    evenIfWell: true

  - from: Backend
    description: The Service that a probe could not reach.
    to: Service
    where: self.spec.target.startsWith('Service/' + target.metadata.namespace + '/' + target.metadata.name + ',')
    sharesBlame: always
