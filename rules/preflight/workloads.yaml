# yaml-language-server: $schema=../../schemas/rules.json
apiVersion: uplevel/v1
kind: Rules
description: What runs on the cluster, and would break in the upgrade or break it.
preflight:
  - name: removed-apis
    description: >-
      No client, Helm release or manifest uses an API that the release removes. Before a step it is a warning, unless
      this run installed the chart or started the watch; that fails the run without stopping the step.
    upgrades: &planes [ClusterVersion, HostedCluster, Node]
    for: DeprecatedAPI.uplevel
    with:
      uses: DeprecatedAPI.uplevel
      count: { kind: APIRequestCount.apiserver.openshift.io, name: self.metadata.name, optional: true }
    let:
      <<: &removal
        minor: version(upgrade.to).kubernetes
        crosses: upgrade.to != '' && (upgrade.minors > 0 || upgrade.from == '')
      writers: >-
        uses.filter(u, u.source == 'managedFields' && u.api == self.api && u.resource == self.resource).map(u, u.by).distinct()
    # OpenShift's own count knows the callers.
    if: crosses && self.source == 'metric' && has(self.removedIn) && count == null
    require: version(self.removedIn).minor > minor
    # Where an API has no successor yet, Kubernetes' own controllers are among its callers.
    warnIf: self.onlyVersion || !(upgrade.asked || (self.sinceRunBegan && self.watched))
    stops: false
    optional: true
    message: >-
      {{ self.api }} {{ self.resource }} is removed in Kubernetes {{ self.removedIn }}, and
      {{ self.watched ? 'a client is watching it' : self.sinceRunBegan ? 'was called during this run' : 'has been called since the API server started' }}{{
      size(writers) > 0 ? '; it was written to by ' + writers.join(', ') : '' }}
    remedy: >-
      Move its callers to {{ self.?successor.orValue('its successor') }}. The audit log marks each call with k8s.io/removed-release.
      The API server remembers a call until it restarts.
  - name: removed-apis
    upgrades: *planes
    for: DeprecatedAPI.uplevel
    let: *removal
    if: crosses && self.source in ['helm', 'lastApplied', 'manifest'] && has(self.removedIn)
    require: version(self.removedIn).minor > minor
    # One that has gone already is no reason to put off this upgrade.
    warnIf: >-
      (upgrade.from != '' && version(self.removedIn).minor <= version(upgrade.from).kubernetes)
      || !(upgrade.asked || (self.source == 'helm' && self.sinceRunBegan))
    stops: false
    optional: true
    blame: self.user
    message: >-
      {{ {'helm': 'has ' + self.by + ' in its manifest as', 'lastApplied': 'was last applied as', 'manifest': 'is written as'}[self.source] }}
      {{ self.api }}, which is removed in Kubernetes {{ self.removedIn }}
    remedy: >-
      {{ self.source == 'helm' ? 'Upgrade the release to a chart that uses' : 'Apply it again from a manifest that uses' }}
      {{ self.?successor.orValue('a supported API') }}.
  - name: removed-apis
    upgrades: *planes
    for: APIRequestCount.apiserver.openshift.io
    let:
      <<: *removal
      removed: self.?status.removedInRelease.orValue('')
      calls: >-
        self.status.?last24h.orValue([]).map(hour, hour.?byNode.orValue([]).map(node, node.?byUser.orValue([]))).flatten(2)
      # These ask for every API that is served, and lose nothing when one goes.
      callers: >-
        calls.filter(c, !c.username.matches('kube-controller-manager|cluster-policy-controller|^system:apiserver$|^system:serviceaccount:kube-system:')
          && !c.?userAgent.orValue('').matches('^(kube-controller-manager|cluster-policy-controller)/'))
      # The release brings new versions of its own operators, and a must-gather reads whatever there is.
      foreign: >-
        callers.filter(c, !c.username.startsWith('system:serviceaccount:openshift-')
          || c.username.matches(':openshift-(operators|storage|logging|gitops|pipelines|cnv|serverless)'))
    if: crosses && isVersion(removed) && self.status.?requestCount.orValue(0) > 0
    require: version(removed).minor > minor || (size(calls) > 0 && size(callers) == 0)
    warnIf: "!upgrade.asked || (size(calls) > 0 && size(foreign) == 0)"
    stops: false
    optional: true
    message: >-
      is removed in Kubernetes {{ removed }}, and had {{ self.status.requestCount }} requests in the last day{{ size(callers) == 0 ? '' : ', from '
      + (foreign + callers).map(c, c.username + ' (' + c.?userAgent.orValue('no user agent') + ')').distinct().join(', ') }}
    remedy: Upgrade those clients to versions that use the API's successor.
  - name: removed-apis
    upgrades: *planes
    for: DeprecatedAPI.uplevel
    with:
      counts: APIRequestCount.apiserver.openshift.io
    if: upgrade.removesApis && has(self.unreadable)
    require: self.source == 'metric' && size(counts) > 0
    inconclusive: true
    optional: true
    message: "{{ self.unreadable }}"
  - name: removed-apis
    upgrades: *planes
    with:
      counts: APIRequestCount.apiserver.openshift.io
    if: upgrade.capture && upgrade.removesApis
    require: size(counts) > 0
    inconclusive: true
    message: the capture holds no APIRequestCount, so it does not show which APIs are called

  - name: deprecated-apis
    description: Nothing uses an API that a later release removes. Only `uplevel preflight` makes this check.
    upgrades: *planes
    for: DeprecatedAPI.uplevel
    if: upgrade.asked && self.source in ['metric', 'helm', 'lastApplied', 'manifest'] && has(self.removedIn) && !self.?onlyVersion.orValue(false)
    require: version(self.removedIn).minor <= version(upgrade.to).kubernetes
    severity: warning
    optional: true
    blame: self.?user.orValue(self)
    message: uses {{ self.api }} {{ self.resource }}, which goes later, in Kubernetes {{ self.removedIn }}
    remedy: Move to {{ self.?successor.orValue('its successor') }} before that upgrade.

  - &down
    name: webhooks
    description: >-
      Every admission webhook that fails closed, and every conversion webhook, has a Service with a ready pod. It stops a step only
      if it would refuse every new pod or every change to a node.
    for: ValidatingWebhookConfiguration.admissionregistration.k8s.io
    with:
      services: Service
      pods: Pod
    let:
      <<: &hooks
        closed: self.?webhooks.orValue([]).filter(w, w.?failurePolicy.orValue('Fail') == 'Fail' && has(w.clientConfig.service))
      unserved: >-
        closed.filter(w, !services.exists(s, s.metadata.name == w.clientConfig.service.name && s.metadata.namespace == w.clientConfig.service.namespace
          && (!has(s.spec.selector) || pods.exists(p, p.metadata.namespace == s.metadata.namespace
            && p.condition('Ready').status == 'True' && selects({'matchLabels': s.spec.selector}, p)))))
      # A capture may have left out their namespace.
      down: >-
        unserved.filter(w, !upgrade.capture || (services.exists(s, s.metadata.namespace == w.clientConfig.service.namespace) && size(pods) > 0))
      fatal: >-
        down.exists(w, size(w.?namespaceSelector.orValue({})) + size(w.?objectSelector.orValue({})) + size(w.?matchConditions.orValue([])) == 0
          && w.?rules.orValue([]).exists(r, sets.intersects(r.apiGroups, ['', '*'])
            && ((sets.intersects(r.resources, ['pods', '*', '*/*']) && sets.intersects(r.operations, ['CREATE', '*']))
              || (sets.intersects(r.resources, ['nodes', '*', '*/*']) && sets.intersects(r.operations, ['UPDATE', '*'])))))
    if: size(closed) > 0
    require: size(down) == 0
    warnIf: "!upgrade.asked && !fatal"
    transient: "true"
    optional: true
    message: >-
      refuses what {{ down.map(w, w.name) }} should admit, since the Service
      {{ down[0].clientConfig.service.namespace }}/{{ down[0].clientConfig.service.name }} is missing or has no ready pod
    remedy: Get the webhook's pods serving. If it has been left behind, delete this configuration.
  - { <<: *down, for: MutatingWebhookConfiguration.admissionregistration.k8s.io }
  - name: webhooks
    for: CustomResourceDefinition.apiextensions.k8s.io
    with:
      services: { kind: Service, namespace: self.spec.conversion.webhook.clientConfig.service.namespace }
      service:
        kind: Service
        name: self.spec.conversion.webhook.clientConfig.service.name
        namespace: self.spec.conversion.webhook.clientConfig.service.namespace
        optional: true
      pods:
        kind: Pod
        namespace: self.spec.conversion.webhook.clientConfig.service.namespace
        selector: "service == null ? null : {'matchLabels': service.spec.?selector.orValue({})}"
    if: >-
      self.?spec.conversion.webhook.clientConfig.service.hasValue() && size(self.spec.?versions.orValue([])) > 1
      && (!upgrade.capture || size(services) > 0)
    require: service != null && (!has(service.spec.selector) || pods.exists(p, p.condition('Ready').status == 'True'))
    warnIf: "!upgrade.asked"
    optional: true
    message: has no ready pod to answer its conversion webhook
    remedy: Get the webhook's pods serving. Until then, the garbage collector cannot list these objects.

  - &unsafe
    name: unsafe-webhooks
    description: >-
      No webhook that fails closed and runs in the cluster covers what a node needs in order to come back: Nodes, their Leases and
      certificates, access reviews, or the pods of kube-system.
    upgrades: &drains [ClusterVersion, NodePool, Node]
    for: ValidatingWebhookConfiguration.admissionregistration.k8s.io
    with:
      namespaces: Namespace
    let:
      <<: *hooks
      # Each resource, with its API group and its namespace.
      vital: >-
        [['nodes', '', ''], ['pods', '', 'kube-system'], ['leases', 'coordination.k8s.io', 'kube-node-lease'],
         ['certificatesigningrequests', 'certificates.k8s.io', ''], ['tokenreviews', 'authentication.k8s.io', ''],
         ['subjectaccessreviews', 'authorization.k8s.io', '']]
      # OpenShift's own are tested with its upgrades.
      theirs: >-
        closed.filter(w, !w.clientConfig.service.namespace.startsWith('openshift-')
          && size(w.?objectSelector.orValue({})) + size(w.?matchConditions.orValue([])) == 0)
      covered: >-
        vital.filter(v, theirs.exists(w,
          w.?rules.orValue([]).exists(r, sets.intersects(r.resources, [v[0], v[0] + '/*', '*', '*/*']) && sets.intersects(r.apiGroups, [v[1], '*'])
            && sets.intersects(r.operations, ['CREATE', 'UPDATE', '*']) && r.?scope.orValue('*') != (v[2] == '' ? 'Namespaced' : 'Cluster'))
          && (v[2] == '' || size(w.?namespaceSelector.orValue({})) == 0
            || namespaces.exists(n, n.metadata.name == v[2] && selects(w.namespaceSelector, n))))).map(v, v[2] == '' ? v[0] : v[0] + ' in ' + v[2])
    if: size(theirs) > 0
    require: size(covered) == 0
    severity: warning
    optional: true
    message: covers {{ covered }} and fails closed, so a node that is drained or restarted may be locked out while the webhook's own pods are away
    remedy: Leave those out of its rules or its namespaceSelector, or set its failurePolicy to Ignore.
  - { <<: *unsafe, for: MutatingWebhookConfiguration.admissionregistration.k8s.io }

  - name: version-skew
    description: Every kubelet and kube-proxy will still be within the skew that the new API server supports.
    upgrades: *planes
    for: Node
    let:
      <<: &skew
        behind: version(upgrade.to).kubernetes - version(running).minor
        # OpenShift allows less than Kubernetes does, except to a hosted cluster's nodes.
        allowed: "version(running).minor < 25 || upgrade.kind == 'ClusterVersion' ? 2 : 3"
      running: self.?status.nodeInfo.kubeletVersion.orValue('')
    # A skipped minor has been named already.
    if: upgrade.minors == 1 && isVersion(running)
    require: behind <= allowed
    warnIf: "!upgrade.asked"
    optional: true
    message: runs kubelet {{ running }}, which would be {{ behind }} minor versions behind the API server, where {{ allowed }} are supported
    remedy: Upgrade or replace this node before the control plane.
  - name: version-skew
    upgrades: [Node]
    for: DaemonSet/kube-system/kube-proxy
    let:
      <<: *skew
      running: &tag self.spec.template.spec.containers[0].?image.orValue('').find(':v?1\\.[0-9]+\\.[0-9]+').replace(':', '')
    if: upgrade.minors == 1 && isVersion(running)
    require: behind <= allowed
    warnIf: "!upgrade.asked"
    optional: true
    message: runs {{ running }}, which would be {{ behind }} minor versions behind the API server, where {{ allowed }} are supported
    remedy: Upgrade kube-proxy to the control plane's present version first.

  - name: add-ons
    description: No OLM operator names a highest OpenShift version that is below the release. A Cluster Autoscaler of another minor version is a warning.
    upgrades: [ClusterVersion, HostedCluster]
    for: ClusterServiceVersion.operators.coreos.com
    let:
      highest: >-
        (self.annotation('operatorframework.io/properties') + self.annotation('olm.properties'))
          .find('\\{[^{}]*olm\\.maxOpenShiftVersion[^{}]*\\}').find('[0-9]+\\.[0-9]+')
    if: upgrade.minors > 0 && self.label('olm.copiedFrom') == '' && highest != ''
    require: version(highest).kubernetes >= version(upgrade.to).kubernetes
    warnIf: "!upgrade.asked"
    optional: true
    message: supports OpenShift only up to {{ highest }}
    remedy: Upgrade this operator first.
  - name: add-ons
    upgrades: [Node]
    for: Deployment
    let:
      running: *tag
    if: >-
      upgrade.minors > 0 && self.?spec.template.spec.containers[?0].image.orValue('').contains('/cluster-autoscaler:') && isVersion(running)
    require: version(running).minor == version(upgrade.to).kubernetes
    severity: warning
    optional: true
    message: runs Cluster Autoscaler {{ running }}, which is made for that minor version of Kubernetes alone
    remedy: Upgrade it together with the control plane.

  - &interrupted
    name: interrupted-workloads
    description: >-
      A workload outside the platform's namespaces can lose a node: it has two replicas on different nodes, a disruption budget
      and a readiness probe.
    upgrades: *drains
    for: Deployment
    with:
      pods: { kind: Pod, namespace: self.metadata.namespace, selector: "self.?spec.selector" }
      budgets: { kind: PodDisruptionBudget, namespace: self.metadata.namespace }
      hosted: { kind: HostedCluster }
    let:
      placed: pods.filter(p, p.?status.phase.orValue('') == 'Running' && has(p.spec.nodeName))
      hosts: placed.map(p, p.spec.nodeName).distinct()
      lacks: >-
        self.spec.?replicas.orValue(1) < 2 ? ['has only one replica'] : (size(hosts) == 1 ? ['has all its pods on ' + hosts[0]] : [])
          + (budgets.exists(b, has(b.spec.selector) && selects(b.spec.selector, placed[0])) ? [] : ['has no disruption budget'])
          + (placed[0].spec.?containers.orValue([]).exists(c, has(c.readinessProbe)) ? [] : ['has no readiness probe'])
    if: >-
      !self.metadata.namespace.matches(vars.platformNamespaces) && self.metadata.namespace != 'local-path-storage'
      && !hosted.exists(h, self.metadata.namespace == h.metadata.namespace + '-' + h.metadata.name.replace('.', '-'))
      && hosts.exists(node, node in drained)
    require: size(lacks) == 0
    severity: warning
    optional: true
    message: "{{ lacks.join(', and ') }}, so a drain can interrupt it"
    remedy: If it must stay up, give it two replicas that are spread over nodes, a PodDisruptionBudget and a readiness probe.
  - { <<: *interrupted, for: StatefulSet }
