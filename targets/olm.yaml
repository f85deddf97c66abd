# yaml-language-server: $schema=../schemas/targets.json
apiVersion: uplevel/v1
kind: Targets
description: Operators that the Operator Lifecycle Manager installs.
targets:
  - name: subscription
    description: An operator of OLM v0. It switches to any `channel`, and approves each InstallPlan up to the version or CSV that `to` names.
    for: Subscription.operators.coreos.com
    with:
      csv: { kind: ClusterServiceVersion.operators.coreos.com, name: "self.?status.installedCSV.orValue('')", optional: true }
      next: { kind: ClusterServiceVersion.operators.coreos.com, name: "self.?status.currentCSV.orValue('')", optional: true }
      plan: { kind: InstallPlan.operators.coreos.com, name: "self.?status.installPlanRef.name.orValue('')", optional: true }
      csvs: { kind: ClusterServiceVersion.operators.coreos.com, namespace: self.metadata.namespace }
    let:
      phase: "csv == null ? '' : csv.?status.phase.orValue('')"
      planPhase: "plan == null ? '' : plan.?status.phase.orValue('')"
      running: "csv == null ? '' : isVersion(vars.version) ? csv.spec.?version.orValue('') : csv.metadata.name"
      replaced: csvs.filter(c, c.metadata.name == csv.spec.?replaces.orValue('') || c.?status.phase.orValue('') in ['Replacing', 'Deleting'])
      offered: self.?status.currentCSV.orValue('')
      versions: "[offered, vars.version].map(name, name.find('[0-9]+\\\\.[0-9]+\\\\.[0-9]+.*$'))"
      overshoots: versions.all(v, isVersion(v)) && version(versions[0]) > version(versions[1])
      arrived: running != '' && (running == vars.version || 'v' + running == vars.version)
      refusals: >-
        self.conditionsWith('ResolutionFailed=True InstallPlanFailed=True InstallPlanMissing=True BundleUnpackFailed=True
        CatalogSourcesUnhealthy=True')
      broken: "next != null && next.?status.phase.orValue('') == 'Failed'"
    request: { merge: { spec: { channel: "${channel}" } } }
    approve:
      if: >-
        planPhase == 'RequiresApproval' && !plan.spec.approved && offered in plan.spec.clusterServiceVersionNames
        && !arrived && !overshoots
      object: plan
      merge: { spec: { approved: true } }
    version: running
    done:
      - that: phase == 'Succeeded'
        missing: "has no ClusterServiceVersion that has succeeded{{ phase == '' ? '' : '; its own is ' + phase }}"
      - that: csv == null || size(replaced) == 0
        missing: still has {{ replaced[0].metadata.name }}
      - that: plan == null || planPhase == 'Complete' || offered != self.?status.installedCSV.orValue('')
        missing: has an InstallPlan that is {{ planPhase }}
    failed: >-
      !(arrived && phase == 'Succeeded')
      && (size(refusals) > 0 || broken || overshoots || planPhase == 'Failed' || self.?status.state.orValue('') == 'UpgradeFailed')
    message: >-
      {{ size(refusals) > 0 ? describe(refusals) : broken ? offered + ' has failed: ' + next.status.?message.orValue('')
        : overshoots ? 'is offered ' + offered + ', which is past ' + vars.version : 'has an InstallPlan that has failed' }}
    # A catalog that restarts is unhealthy for a moment, and OLM retries a ClusterServiceVersion.
    tolerate: 2m
    progress: >-
      [isVersion(running) ? version(running).minor * 1000 + version(running).patch : 0,
       ['', 'Planning', 'RequiresApproval', 'Installing', 'Complete'].indexOf(planPhase)]

  - name: cluster-extension
    description: An operator of OLM v1. It pins the catalog's version to `to`.
    for: ClusterExtension.olm.operatorframework.io
    let:
      progressing: self.condition('Progressing')
      seen: self.?status.conditions.orValue([]).all(c, c.?observedGeneration.orValue(0) >= self.metadata.generation)
    request: { merge: { spec: { source: { catalog: { version: "${version}" } } } } }
    version: self.?status.install.bundle.version.orValue('')
    done:
      - that: seen
        missing: has a spec that OLM has not seen
      - that: self.condition('Installed').status == 'True'
        missing: "has {{ describe(self.condition('Installed')) }}"
      - that: progressing.reason == 'Succeeded'
        missing: has {{ describe(progressing) }}
    failed: progressing.reason in ['Blocked', 'ProgressDeadlineExceeded']
    message: has {{ describe(progressing) }}
    # It retries for ever, and that is no progress.
    progress: "seen ? 1 : 0"
