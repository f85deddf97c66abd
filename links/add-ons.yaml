# yaml-language-server: $schema=../schemas/links.json
apiVersion: uplevel/v1
kind: Links
description: Helm's releases, and operators that OLM installs.
health:
  - for: Secret
    name: pending-release
    unwell: self.label('owner') == 'helm' && self.label('status').matches('^(pending|uninstalling)')
    since: &created self.metadata.?creationTimestamp.orValue('')
    says: &release revision {{ self.label('version') }} of the Helm release {{ self.label('name') }} is {{ self.label('status') }}
    sharesBlame: true
    remedy: Helm refuses other upgrades meanwhile. If it is not running, use `helm rollback`.

  - for: Secret
    name: failed-release
    unwell: self.label('owner') == 'helm' && self.label('status') == 'failed'
    since: "''"
    says: *release
    remedy: "`helm history` says why it failed."

  - for: Subscription.operators.coreos.com
    let:
      wrong: >-
        self.conditionsWith('InstallPlanFailed=True ResolutionFailed=True BundleUnpackFailed=True InstallPlanMissing=True')
    unwell: size(wrong) > 0 || self.?status.state.orValue('') in ['UpgradePending', 'UpgradeFailed']
    since: "''"
    says: "{{ describe(['is ' + self.?status.state.orValue('not resolved')] + wrong + self.conditionsWith('CatalogSourcesUnhealthy=True')) }}"

  - for: InstallPlan.operators.coreos.com
    name: failed
    unwell: self.?status.phase.orValue('') == 'Failed'
    says: "{{ describe(['has failed'] + self.conditionsWith('Installed=False Resolved=False')) }}"
    sharesBlame: true
    remedy: OLM does not retry a failed plan. Mend what it names, and then delete the plan.

  - for: InstallPlan.operators.coreos.com
    unwell: self.?status.phase.orValue('') in ['Planning', 'Installing']
    since: *created
    tolerate: 10m
    says: >-
      {{ describe(['is ' + self.status.phase, self.status.?message.orValue('')]
        + self.status.?bundleLookups.orValue([]).map(b, describe(b.?conditions.orValue([])))) }}

  - for: ClusterServiceVersion.operators.coreos.com
    let:
      phase: self.?status.phase.orValue('')
    unwell: "!(phase in ['', 'Succeeded', 'Replacing']) && self.label('olm.copiedFrom') == ''"
    since: "''"
    says: >-
      {{ describe(['is ' + phase + ' (' + self.status.?reason.orValue('') + ')', self.status.?message.orValue('')]
        + self.status.?requirementStatus.orValue([]).filter(r, r.?status.orValue('') != 'Present')
          .map(r, r.?kind.orValue('') + ' ' + r.?name.orValue('') + ' is ' + r.?status.orValue(''))) }}

  - for: CatalogSource.operators.coreos.com
    let:
      state: self.?status.connectionState.lastObservedState.orValue('READY')
    unwell: "!(state in ['READY', 'IDLE'])"
    says: "{{ describe(['its connection is ' + state, self.status.?message.orValue('')]) }}"
    sharesBlame: true
    remedy: Get the catalog's pod running, or delete the catalog. While it is down, OLM resolves nothing that could use it.

  - for: ClusterExtension.olm.operatorframework.io
    let:
      wrong: >-
        [self.condition('Progressing')].filter(c, c.reason in ['Retrying', 'Blocked']) + self.conditionsWith('Installed=False')
    unwell: size(wrong) > 0
    says: "{{ describe(wrong[0]) }}"

links:
  - from: Secret
    description: A hook of a Helm release's revision.
    if: &ofRelease health in ['pending-release', 'failed-release']
    to: { kind: Job.batch, namespace: self.metadata.namespace }
    where: >-
      target.annotation('helm.sh/hook') != ''
      && target.metadata.?creationTimestamp.orValue('') >= self.metadata.?creationTimestamp.orValue('')
      && [target.label('app.kubernetes.io/instance'), target.label('release')].all(r, r in ['', self.label('name')])
    sharesBlame: always

  - from: Secret
    description: Whatever a Helm release installed.
    if: *ofRelease
    to: "*"
    where: >-
      target.kind != 'Secret' && target.metadata.?namespace.orValue('') == self.metadata.namespace
      && !has(target.metadata.ownerReferences)
      && self.label('name') in [target.annotation('meta.helm.sh/release-name'), target.label('app.kubernetes.io/instance')]
    rank: 11

  - from: Subscription.operators.coreos.com
    description: Its install plan.
    to: InstallPlan.operators.coreos.com
    ref: self.?status.installPlanRef.orValue(null)

  - from: Subscription.operators.coreos.com
    description: The version that it is moving to.
    to: { kind: ClusterServiceVersion.operators.coreos.com, name: "self.?status.currentCSV.orValue('')" }
    rank: 11

  - from: Subscription.operators.coreos.com
    description: Its catalog, or any other that its messages name.
    to: CatalogSource.operators.coreos.com
    where: target.metadata.name == self.spec.?source.orValue('') || target.metadata.name in words
    rank: 12

  - from: Subscription.operators.coreos.com
    description: The Job that unpacks its bundle.
    if: text.matches('(?i)unpack')
    to: { kind: Job.batch, namespace: "self.spec.?sourceNamespace.orValue('')" }
    where: target.metadata.name.matches('^[0-9a-f]{40,}')
    rank: 13

  - from: ClusterServiceVersion.operators.coreos.com
    description: The plan that should have installed what it needs.
    if: self.status.?phase.orValue('') == 'Pending'
    to: { kind: InstallPlan.operators.coreos.com, namespace: self.metadata.namespace }
    where: self.metadata.name in target.spec.?clusterServiceVersionNames.orValue([])

  - from: ClusterServiceVersion.operators.coreos.com
    description: Its Deployments.
    to: { kind: Deployment, name: "self.spec.?install.spec.deployments.orValue([]).map(d, d.name)" }
    rank: 11

  - from: CatalogSource.operators.coreos.com
    description: The pod that serves it.
    to: { kind: Pod, namespace: self.metadata.namespace }
    where: target.label('olm.catalogSource') == self.metadata.name

  - from: ClusterExtension.olm.operatorframework.io
    description: Its Deployments.
    to: Deployment
    where: target.label('olm.operatorframework.io/owner-name') == self.metadata.name
