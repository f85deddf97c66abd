# yaml-language-server: $schema=../schemas/rules.json
apiVersion: uplevel/v1
kind: Rules
vars:
  # A URL, `none`, or nothing for the cluster's own. --prometheus sets it.
  prometheus: ""
rules:
  - name: no-new-alerts
    description: No alert begins to fire. That is an error only if its severity is `critical`, and it began in the upgrade.
    for: Alert
    optional: true
    let:
      severity: self.labels.?severity.orValue('')
    if: "!(severity in ['info', 'none']) && self.metadata.name != 'Watchdog' && cluster.phase != 'installing'"
    always: self.state != 'firing'
    since: self.activeAt
    warnIf: severity != 'critical' || onset != 'during'
    # Most clusters have a few standing warnings. As in `oc adm upgrade status`, a budget's matters to any upgrade that follows it.
    ignoreIf: >-
      severity != 'critical' && (onset == 'after' || (onset == 'unknown' && cluster.phase == 'settled')
        || (onset == 'before' && !self.metadata.name.startsWith('PodDisruptionBudget')))
    diagnose: true
    message: "is firing{{ severity == '' ? '' : ' (' + severity + ')' }}: {{ self.summary }}"
