# yaml-language-server: $schema=../schemas/rules.json
apiVersion: uplevel/v1
kind: Rules
description: What worked before the upgrade must work after it, in every namespace and of any kind.
vars:
  recoveryTolerance: 15m
  settleTolerance: 60m
rules:
  - &workload
    name: deployment-works
    description: A Deployment ends with the pods that it wants, and with no rollout stuck.
    for: Deployment
    with:
      pods: { kind: Pod, namespace: self.metadata.namespace, selector: "self.?spec.selector" }
      nodes: Node
    let:
      <<: &dating
        <<: &whose
          tenant: >-
            isVersion(cluster.to) && version(cluster.to).major > 1 && has(self.metadata.namespace)
            && !self.metadata.namespace.matches(vars.platformNamespaces) && self.label('hypershift.openshift.io/managed-by') == ''
        # The nodes' own rules answer for a pod that is waiting for one.
        away: nodes.filter(n, n.?spec.unschedulable.orValue(false) || n.condition('Ready').status != 'True').map(n, n.metadata.name)
        unready: >-
          pods.filter(p, !(p.?status.phase.orValue('') in ['Succeeded', 'Failed']) && p.condition('Ready').status != 'True')
        stranded: >-
          unready.filter(p, size(away) == 0 || !(p.?spec.nodeName.orValue(away[0]) in away))
        # A condition that turned long before the others tells of other trouble.
        turned: stuck.map(c, c.lastTransitionTime).filter(t, t != '')
        onsets: >-
          (size(unready) > 0 && size(stranded) == 0 ? [] : turned.filter(t, timestamp(turned.max()) - timestamp(t) < duration('24h')))
          + stranded.map(p, [p.condition('Ready').lastTransitionTime, p.metadata.?creationTimestamp.orValue('')].max())
        stuck: "[]"
      stuck: self.conditionsWith('Available=False Progressing=False ReplicaFailure=True')
      wanted: self.?spec.replicas.orValue(1)
      updated: self.?status.updatedReplicas.orValue(0)
      available: self.?status.availableReplicas.orValue(0)
      rolling: "!self.?spec.paused.orValue(false) && (updated < wanted || self.?status.replicas.orValue(0) > updated)"
    # During an update, OpenShift's operators answer for its workloads.
    if: >-
      has(self.status) && cluster.phase != 'installing' && !has(self.metadata.deletionTimestamp)
      && (cluster.phase == 'settled' || !self.metadata.namespace.startsWith('openshift-'))
    atEnd: wanted == 0 || (available >= wanted && !rolling)
    tolerate: ${recoveryTolerance}
    resetOn: "[self.metadata.?generation.orValue(0), updated, available]"
    since: "(onsets.filter(t, t != '').sort() + [''])[0]"
    # A guest's operators want two nodes, and a small cluster may never have had room for every replica.
    warnIf: >-
      onset == 'before' || (onset != 'during' && tenant) || (cluster.topology == 'External' && size(nodes) < 2)
      || (onset == 'unknown' && size(stuck) == 0 && available > 0 && !rolling && size(unready) > 0
          && unready.all(p, p.condition('PodScheduled').status == 'False') && size(nodes) < wanted)
    diagnose: true
    message: has {{ available }} of {{ wanted }} pods available, and {{ updated }} up to date

  - <<: *workload
    name: stateful-set-works
    description: A StatefulSet ends with the pods that it wants, and with no rollout stuck.
    for: StatefulSet
    let:
      <<: *dating
      wanted: self.?spec.replicas.orValue(1)
      updated: self.?status.updatedReplicas.orValue(0)
      available: self.?status.availableReplicas.orValue(self.?status.readyReplicas.orValue(0))
      rolling: >-
        self.?spec.updateStrategy.type.orValue('') != 'OnDelete'
        && self.status.?currentRevision.orValue('') != self.status.?updateRevision.orValue('')
        && updated < wanted - self.?spec.updateStrategy.rollingUpdate.partition.orValue(0)

  - <<: *workload
    name: daemon-set-works
    description: A DaemonSet ends with the pods that it wants, and with no rollout stuck.
    for: DaemonSet
    let:
      <<: *dating
      wanted: self.?status.desiredNumberScheduled.orValue(0)
      updated: self.?status.updatedNumberScheduled.orValue(0)
      available: self.?status.numberAvailable.orValue(0)
      rolling: self.?spec.updateStrategy.type.orValue('') != 'OnDelete' && updated < wanted

  - name: pods-can-be-created
    description: The API server does not go on refusing the pods of a StatefulSet, a DaemonSet or a Job. Only Events show that.
    for: Event
    optional: true
    with:
      daemonSet: { kind: DaemonSet, name: self.involvedObject.name, optional: true }
      statefulSet: { kind: StatefulSet, name: self.involvedObject.name, optional: true }
      job: { kind: Job.batch, name: self.involvedObject.name, optional: true }
    let:
      <<: *whose
      owner: "self.involvedObject.kind == 'Job' ? job : self.involvedObject.kind == 'DaemonSet' ? daemonSet : statefulSet"
      last: "[self.?series.lastObservedTime.orValue(''), self.?lastTimestamp.orValue(''), self.?eventTime.orValue('')].max()"
      lacking: >-
        owner.kind == 'Job' ? owner.?status.active.orValue(0) == 0 && size(owner.?status.conditions.orValue([])) == 0
          : owner.kind == 'DaemonSet' ? owner.status.?currentNumberScheduled.orValue(0) < owner.status.?desiredNumberScheduled.orValue(0)
          : owner.?status.replicas.orValue(0) < owner.spec.?replicas.orValue(1)
    if: >-
      self.?reason.orValue('') == 'FailedCreate' && self.involvedObject.kind in ['DaemonSet', 'StatefulSet', 'Job']
      && cluster.phase != 'installing'
    atEnd: owner == null || !lacking || last == '' || now - timestamp(last) > duration('30m')
    tolerate: ${recoveryTolerance}
    since: self.?firstTimestamp.orValue(self.?eventTime.orValue(''))
    warnIf: &unrelated onset == 'before' || (onset != 'during' && tenant)
    blame: owner
    diagnose: true
    message: "cannot create its pods: {{ self.message }}"

  - name: pod-works
    description: A pod that no workload answers for ends ready, or has run to its end.
    for: Pod
    with:
      deployments: { kind: Deployment, namespace: self.metadata.namespace }
      daemonSet: { kind: DaemonSet, name: "self.metadata.?ownerReferences[?0].name.orValue('')", optional: true }
      statefulSet: { kind: StatefulSet, name: "self.metadata.?ownerReferences[?0].name.orValue('')", optional: true }
      node: { kind: Node, name: "self.?spec.nodeName.orValue('')", optional: true }
      nodes: Node
    let:
      <<: *whose
      owner: self.metadata.?ownerReferences[?0].kind.orValue('')
      answered: (owner == 'ReplicaSet' && size(deployments) > 0) || daemonSet != null || statefulSet != null
      containers: self.status.?initContainerStatuses.orValue([]) + self.status.?containerStatuses.orValue([])
      # A task's pod is unready for as long as any part of it runs on, or it waits its turn.
      task: owner == 'Job' || self.?spec.restartPolicy.orValue('Always') != 'Always'
      cannotStart: >-
        containers.exists(c, !(c.?state.waiting.reason.orValue('') in ['', 'PodInitializing']))
        || self.condition('PodScheduled').reason == 'Unschedulable'
    if: >-
      self.condition('Ready').status != 'True' && self.?status.phase.orValue('') in ['Pending', 'Running']
      && !has(self.metadata.deletionTimestamp)
      && cluster.phase != 'installing' && (cluster.phase == 'settled' || !self.metadata.namespace.startsWith('openshift-'))
    atEnd: answered || (task && !cannotStart) || (node != null && node.condition('Ready').status != 'True')
    tolerate: ${recoveryTolerance}
    since: "[self.condition('Ready').lastTransitionTime, self.metadata.?creationTimestamp.orValue('')]"
    warnIf: >-
      onset == 'before' || (onset != 'during' && tenant) || (cluster.topology == 'External' && size(nodes) < 2)
      || self.metadata.namespace.matches(vars.restartingNamespaces)
      || (owner == '' && self.?spec.restartPolicy.orValue('') == 'Never')
    diagnose: true
    message: is {{ self.status.phase }}, and not ready

  - name: no-crash-loops-at-end
    description: No container in any namespace ends in a crash loop that its pod's readiness hides. Without a readiness probe, it turns Ready at each start.
    for: Pod
    with:
      earlier: { kind: Pod, namespace: self.metadata.namespace, before: true }
    let:
      <<: *whose
      looping: >-
        self.status.containerStatuses.filter(c, c.?restartCount.orValue(0) >= 5 && c.?lastState.terminated.exitCode.orValue(0) != 0
          && (c.?state.waiting.reason.orValue('') == 'CrashLoopBackOff' || c.?state.terminated.exitCode.orValue(0) != 0
              || (has(c.lastState.terminated.startedAt) && c.?state.running.startedAt.hasValue()
                  && now - timestamp(c.state.running.startedAt) < duration('30s')
                  && timestamp(c.lastState.terminated.finishedAt) - timestamp(c.lastState.terminated.startedAt) < duration('2m'))))
      flips: self.condition('Ready').lastTransitionTime
      kin: >-
        earlier.filter(p, p.metadata.?generateName.orValue(p.metadata.name) == self.metadata.?generateName.orValue(self.metadata.name))
    # The rules about crash loops answer for the platform's namespaces.
    if: >-
      self.?status.containerStatuses.orValue([]).exists(c, c.?restartCount.orValue(0) >= 5) && self.status.?phase.orValue('') == 'Running'
      && !self.metadata.namespace.matches(vars.platformNamespaces) && cluster.phase != 'installing'
    atEnd: size(looping) == 0 || flips == '' || now - timestamp(flips) > duration('15m')
    tolerate: 0s
    since: "[self.status.?startTime.orValue(''), now - duration(string(looping[0].restartCount * 6) + 'm')]"
    warnIf: >-
      onset == 'before' || (onset != 'during' && tenant)
      || (run.planned && kin.exists(p, p.?status.containerStatuses.orValue([]).exists(c, c.?restartCount.orValue(0) >= 5)))
    diagnose: true
    message: container {{ looping[0].name }} keeps crashing, and has restarted {{ looping[0].restartCount }} times

  - name: job-succeeds
    description: A Job that ran once, such as a migration or a hook, has not failed.
    for: Job.batch
    optional: true
    with:
      jobs: { kind: Job.batch, namespace: self.metadata.namespace }
      releases: { kind: Secret, namespace: self.metadata.namespace, selector: "owner=helm,status=deployed" }
    let:
      <<: *whose
      failed: self.condition('Failed')
      stem: self.metadata.name.find('^.*-')
      # A later Job of the same name but for its ending, or a later release, has put it right.
      superseded: >-
        jobs.exists(j, stem != '' && j.metadata.name.find('^.*-') == stem && j.metadata.name.matches('[0-9][a-z0-9]*$')
          && j.condition('Complete').status == 'True' && j.metadata.creationTimestamp > self.metadata.creationTimestamp)
        || (self.annotation('helm.sh/hook') != '' && releases.exists(r, r.metadata.creationTimestamp > self.metadata.creationTimestamp))
    if: "!self.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'CronJob') && failed.status == 'True'"
    atEnd: superseded
    tolerate: 0s
    since: failed.lastTransitionTime
    # OpenShift's operators run theirs again.
    warnIf: >-
      onset == 'before' || (onset != 'during' && tenant) || self.metadata.namespace.startsWith('openshift-')
      || (onset != 'during' && failed.lastTransitionTime != '' && now - timestamp(failed.lastTransitionTime) > duration('24h'))
    diagnose: true
    message: "has failed ({{ failed.reason }}): {{ failed.message }}"

  - name: service-keeps-pods
    description: A Service whose selector matched pods before the upgrade still matches some, unless their workload was scaled to nothing.
    for: Service
    optional: true
    with:
      pods: { kind: Pod, namespace: self.metadata.namespace, selector: "{'matchLabels': self.spec.selector}" }
      earlier: { kind: Pod, namespace: self.metadata.namespace, selector: "{'matchLabels': before.spec.?selector.orValue(self.spec.selector)}", before: true }
      endpoints: { kind: Endpoints, name: self.metadata.name, optional: true }
      deployments: { kind: Deployment, namespace: self.metadata.namespace }
      sets: { kind: StatefulSet, namespace: self.metadata.namespace }
      releases: { kind: Secret, namespace: self.metadata.namespace, selector: "owner=helm,status=deployed" }
    let:
      <<: *whose
      workloads: deployments + sets
      backed: "workloads.exists(w, selects({'matchLabels': self.spec.selector}, w.?spec.template.orValue({})))"
      # In a capture, the Endpoints say when its last pod went. A change of selector leaves no time, but its release has one.
      emptied: >-
        endpoints == null || has(endpoints.subsets) ? ''
          : ([endpoints.annotation('endpoints.kubernetes.io/last-change-trigger-time')]
              + releases.filter(r, r.label('name') == self.annotation('meta.helm.sh/release-name')).map(r, r.metadata.creationTimestamp)
            ).filter(t, t != '').first().orValue('')
      lately: >-
        emptied != '' && now - timestamp(emptied) < duration('24h')
        && timestamp(emptied) - timestamp(self.metadata.creationTimestamp) > duration('10m')
    if: size(self.?spec.selector.orValue({})) > 0 && !has(self.metadata.deletionTimestamp)
    atEnd: size(pods) > 0 || size(workloads) == 0 || backed || !(size(earlier) > 0 || lately)
    tolerate: ${recoveryTolerance}
    since: emptied
    warnIf: *unrelated
    diagnose: true
    message: selects no pod, and no workload's pods would match its selector

  - &webhook
    name: validating-webhook-answers
    description: A validating webhook that fails closed has a Service with a ready pod.
    for: ValidatingWebhookConfiguration.admissionregistration.k8s.io
    optional: true
    with:
      service:
        kind: Service
        name: self.webhooks.filter(w, w.?failurePolicy.orValue('Fail') == 'Fail' && has(w.clientConfig.service))[0].clientConfig.service.name
        namespace: self.webhooks.filter(w, w.?failurePolicy.orValue('Fail') == 'Fail' && has(w.clientConfig.service))[0].clientConfig.service.namespace
        optional: true
      pods:
        kind: Pod
        namespace: "service == null ? '' : service.metadata.namespace"
        selector: "service == null ? null : {'matchLabels': service.spec.?selector.orValue({})}"
      endpoints:
        kind: Endpoints
        name: "service == null ? '' : service.metadata.name"
        namespace: "service == null ? '' : service.metadata.namespace"
        optional: true
    if: self.?webhooks.orValue([]).exists(w, w.?failurePolicy.orValue('Fail') == 'Fail' && has(w.clientConfig.service))
    # A capture may have left the Service out.
    atEnd: >-
      service == null ? !run.planned
        : !has(service.spec.selector) || pods.exists(p, p.condition('Ready').status == 'True')
          || (endpoints != null && endpoints.?subsets.orValue([]).exists(s, has(s.addresses)))
    tolerate: ${recoveryTolerance}
    since: >-
      pods.map(p, [p.condition('Ready').lastTransitionTime, p.metadata.?creationTimestamp.orValue('')])
      + [endpoints == null || size(pods) > 0 ? '' : endpoints.annotation('endpoints.kubernetes.io/last-change-trigger-time')]
    warnIf: onset == 'before' || cluster.phase != 'settled'
    diagnose: true
    message: fails closed, and has no ready pod to answer it

  - <<: *webhook
    name: mutating-webhook-answers
    description: A mutating webhook that fails closed has a Service with a ready pod.
    for: MutatingWebhookConfiguration.admissionregistration.k8s.io

  - name: claim-stays-bound
    description: A claim has not lost its volume, and one that should bind at once does not stay Pending.
    for: PersistentVolumeClaim
    optional: true
    with:
      class: { kind: StorageClass.storage.k8s.io, name: "self.?spec.storageClassName.orValue('')", optional: true }
    let:
      <<: *whose
      phase: self.?status.phase.orValue('')
      provisioning: >-
        self.annotation('volume.kubernetes.io/selected-node') != ''
        || (class != null && class.?volumeBindingMode.orValue('Immediate') == 'Immediate')
    atEnd: phase != 'Lost' && !(phase == 'Pending' && provisioning)
    tolerate: ${recoveryTolerance}
    since: self.metadata.?creationTimestamp.orValue('')
    # Its age does not say when it was lost.
    warnIf: "phase == 'Lost' ? (run.planned ? onset == 'before' : tenant) : onset == 'before' || (onset != 'during' && tenant)"
    diagnose: true
    message: is {{ phase }}

  - &any
    name: object-works
    description: An object of any other kind does not end with a status that says, by Kubernetes' conventions, that it has failed.
    for: "*"
    optional: true
    # These have rules of their own, or an operator that answers for them.
    except:
      - Pod
      - Node
      - Namespace
      - PersistentVolume
      - PersistentVolumeClaim
      - "*.apps"
      - "*.batch"
      - "*.policy"
      - "*.autoscaling"
      - "*.certificates.k8s.io"
      - "*.cluster.k8s.io"
      - "*.cluster.x-k8s.io"
      - "*.operators.coreos.com"
      - "*.metal3.io"
      - "*.agent-install.openshift.io"
      - "*.apiserver.openshift.io"
      - "*.build.openshift.io"
      - "*.config.openshift.io"
      - "*.hypershift.openshift.io"
      - "*.image.openshift.io"
      - "*.insights.openshift.io"
      - "*.machine.openshift.io"
      - "*.machineconfiguration.openshift.io"
      - "*.operator.openshift.io"
    let:
      <<: *whose
      trouble: self.trouble()
    if: >-
      has(self.status) && cluster.phase != 'installing' && !has(self.metadata.deletionTimestamp)
      && (cluster.phase == 'settled' || !(self.metadata.?namespace.orValue('').startsWith('openshift-') || self.metadata.name.endsWith('.openshift.io')))
    atEnd: trouble.level != 'failed'
    tolerate: ${recoveryTolerance}
    since: "trouble.since != '' ? trouble.since : self.metadata.?creationTimestamp.orValue('')"
    # Where the status has no time, the object's age does not say when the trouble began.
    warnIf: "trouble.since == '' && !run.planned ? tenant : onset == 'before' || (onset != 'during' && tenant)"
    diagnose: true
    message: "{{ trouble.says }}"

  - <<: *any
    name: object-settles
    description: An object of any other kind does not stay on its way to working, or with a spec that its controller has not seen.
    atEnd: trouble.level != 'unsettled'
    tolerate: ${settleTolerance}
    since: trouble.since

  - name: deletion-finishes
    description: An object that is being deleted goes away.
    for: "*"
    optional: true
    # A pod waits for its node, and a Machine for its drain. Those have rules of their own.
    except: [Pod, Node, "*.cluster.k8s.io", "*.cluster.x-k8s.io", "*.metal3.io", "*.openshift.io"]
    let: *whose
    # A volume that is in use is kept, by design, until it no longer is.
    atEnd: >-
      !has(self.metadata.deletionTimestamp)
      || self.metadata.?finalizers.orValue([]).exists(f, f in ['kubernetes.io/pvc-protection', 'kubernetes.io/pv-protection'])
    tolerate: ${recoveryTolerance}
    since: self.metadata.deletionTimestamp
    warnIf: *unrelated
    diagnose: true
    message: is still being deleted

  - name: pod-leaves
    description: A pod that is being deleted on a healthy node goes away, once its grace period is over.
    for: Pod
    with:
      node: { kind: Node, name: "self.?spec.nodeName.orValue('')", optional: true }
    let: *whose
    if: has(self.metadata.deletionTimestamp) && self.metadata.?deletionGracePeriodSeconds.orValue(0) <= 600
    atEnd: "node == null ? !has(self.metadata.finalizers) : node.condition('Ready').status != 'True'"
    tolerate: ${settleTolerance}
    since: self.metadata.deletionTimestamp
    warnIf: *unrelated
    diagnose: true
    message: is still terminating
