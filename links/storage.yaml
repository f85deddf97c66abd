# yaml-language-server: $schema=../schemas/links.json
apiVersion: uplevel/v1
kind: Links
description: Claims, volumes and their drivers.
health:
  - for: PersistentVolumeClaim
    name: lost
    unwell: self.?status.phase.orValue('') == 'Lost'
    says: has lost its volume {{ self.spec.?volumeName.orValue('') }}
    remedy: Restore the volume, or delete the claim.

  - for: PersistentVolumeClaim
    name: pending
    with:
      class: { kind: StorageClass.storage.k8s.io, name: "self.?spec.storageClassName.orValue('')", optional: true }
    # One of a class that binds late is Pending until a pod has been given a node.
    unwell: >-
      self.?status.phase.orValue('') == 'Pending'
      && (class == null || class.?volumeBindingMode.orValue('') != 'WaitForFirstConsumer'
          || self.annotation('volume.kubernetes.io/selected-node') != '' || size(warnings) > 0)
    since: self.metadata.?creationTimestamp.orValue('')
    tolerate: 2m
    says: >-
      is Pending, with {{ self.spec.?storageClassName.hasValue() ? 'the class ' + self.spec.storageClassName : 'no storage class' }}
    remedy: Check that the class exists and its provisioner runs, or create a volume that fits.

  - for: PersistentVolume
    unwell: self.?status.phase.orValue('') == 'Failed'

  - for: VolumeAttachment.storage.k8s.io
    let:
      errors: "[self.?status.attachError.orValue(null), self.?status.detachError.orValue(null)].filter(e, e != null)"
    unwell: size(errors) > 0 || has(self.metadata.deletionTimestamp)
    since: "''"
    says: "{{ describe(['is for ' + self.spec.nodeName] + errors.map(e, e.?message.orValue(''))) }}"
    remedy: Read the log of the storage driver's attacher.

links:
  - from: Pod
    description: Its claims.
    let: &claims
      names: self.?spec.volumes.orValue([]).map(v, v.?persistentVolumeClaim.claimName.orValue(''))
    if: health in ['unschedulable', 'unready']
    to: { kind: PersistentVolumeClaim, name: names }

  - from: Pod
    description: The volumes of its claims, if they tie it to nodes on which it cannot run.
    with:
      claims: { kind: PersistentVolumeClaim, namespace: self.metadata.namespace }
    let: *claims
    if: health == 'unschedulable' && text.matches("volume node affinity|PersistentVolume's node affinity")
    to: { kind: PersistentVolume, name: "claims.filter(c, c.metadata.name in names).map(c, c.spec.?volumeName.orValue(''))" }
    evenIfWell: true
    sharesBlame: always
    rank: 12

  - from: Pod
    description: The attachments of its volumes, if it is waiting for them.
    with:
      claims: { kind: PersistentVolumeClaim, namespace: self.metadata.namespace }
    let:
      <<: *claims
      volumes: claims.filter(c, c.metadata.name in names).map(c, c.spec.?volumeName.orValue(''))
    if: health == 'unready' && text.matches('(?i)attach')
    to: VolumeAttachment.storage.k8s.io
    where: >-
      target.spec.?source.persistentVolumeName.orValue('-') in volumes
      && (targetHealth != '' || (text.contains('Multi-Attach') && target.spec.nodeName != self.spec.nodeName))
    evenIfWell: true

  - from: Pod
    description: The pod of a storage driver on its node, if it cannot mount a volume.
    if: health == 'unready' && text.matches('(?i)(MountVolume|AttachVolume).*(csi|driver)')
    to: Pod
    where: target.?spec.nodeName.orValue('') == self.spec.?nodeName.orValue('-') && target.metadata.name.contains('csi')

  - from: PersistentVolumeClaim
    description: Its class, if there is none of that name.
    with:
      classes: StorageClass.storage.k8s.io
    if: health == 'pending' && size(classes) > 0 && !has(self.spec.volumeName)
    to: { kind: StorageClass.storage.k8s.io, name: "self.spec.?storageClassName.orValue('')" }
    missing: true
    sharesBlame: always

  - from: PersistentVolumeClaim
    description: Its volume.
    to: { kind: PersistentVolume, name: "self.spec.?volumeName.orValue('')" }

  - from: PersistentVolumeClaim
    description: The controller of a storage driver, if it began to fail first.
    if: health == 'pending'
    to: Pod
    where: >-
      target.metadata.name.matches('csi|provisioner') && targetHealth in ['crashing', 'image', 'config', 'unready', 'unschedulable']
      && !target.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'DaemonSet')
    coincides: 168h
    sharesBlame: always
    rank: 25

  - from: VolumeAttachment.storage.k8s.io
    description: Its node, if that is down.
    to: { kind: Node, name: self.spec.nodeName }
    where: targetHealth == 'down'
