# The fields of the kinds that k8s-openapi does not describe. A name with nothing under it may hold anything,
# one with `text`, `number` or `flag` a value of that type, and one with a list only those values. A list that
# ends in `...` is of the usual values, and refuses only a misspelling of one.
"@condition": &condition { type: text, status: ["True", "False", Unknown, unknown, ""], reason: text, message: text, lastTransitionTime: text,
                          lastUpdateTime, lastHeartbeatTime, lastProbeTime, observedGeneration: number, severity }
"@release": &release { architecture, channels, image: text, url, version: text }
"@history": &history { acceptedRisks, completionTime: text, image: text, startedTime: text, state: [Completed, Partial, ""], verified: flag, version: text }
"@rendered": &rendered { apiVersion, fieldPath, kind, name, namespace, resourceVersion, source, uid }
"@tally": &tally { down: flag, downSeconds: number, error, failed: number, longestSeconds: number, outages: number, requests }

ClusterVersion.config.openshift.io:
  spec: { capabilities, channel: text, clusterID: text, signatureStores, upstream,
          desiredUpdate: { acceptRisks, architecture, force: flag, image: text, version: text },
          overrides: { group, kind, name, namespace, unmanaged: flag } }
  status: { availableUpdates: *release, capabilities, conditionalUpdateRisks, conditionalUpdates, conditions: *condition,
            desired: *release, history: *history, observedGeneration: number, versionHash }
ClusterOperator.config.openshift.io:
  spec:
  status: { conditions: *condition, extension, relatedObjects, versions: { name, version: text } }
MachineConfigPool.machineconfiguration.openshift.io:
  spec: { configuration: *rendered, machineConfigSelector, maxUnavailable, nodeSelector, osImageStream, paused: flag, pinnedImageSets }
  status: { certExpirys, conditions: *condition, configuration: *rendered, degradedMachineCount: number, machineCount: number, observedGeneration: number,
            osImageStream, poolSynchronizersStatus, readyMachineCount: number, unavailableMachineCount: number, updatedMachineCount: number }
HostedCluster.hypershift.openshift.io:
  spec: { additionalTrustBundle, auditWebhook, autoNode, autoscaling, capabilities, channel: text, clusterID: text, configuration,
          controlPlaneRelease: { image: text }, controllerAvailabilityPolicy, dns, etcd, fips: flag, imageContentSources, infraID,
          infrastructureAvailabilityPolicy, issuerURL, kubeAPIServerDNSName, labels, monitoring, networking, nodeSelector,
          olmCatalogPlacement, operatorConfiguration, pausedUntil, platform, pullSecret, release: { image: text }, secretEncryption,
          serviceAccountSigningKey, services, sshKey, tolerations, updateService }
  status: { autoNode, conditions: *condition, configuration, controlPlaneEndpoint, controlPlaneVersion, customKubeconfig,
            ignitionEndpoint, kubeadminPassword, kubeconfig, oauthCallbackURLTemplate, payloadArch, platform, secretEncryption,
            version: { availableUpdates: *release, conditionalUpdates, desired: *release, history: *history, observedGeneration: number } }
NodePool.hypershift.openshift.io:
  spec: { arch, autoScaling: { max: number, min: number }, clusterName: text, config, nodeDrainTimeout, nodeLabels, nodeVolumeDetachTimeout,
          management: { autoRepair: flag, inPlace: { maxUnavailable }, replace: { rollingUpdate: { maxSurge, maxUnavailable }, strategy: [RollingUpdate, OnDelete, ""] },
                        upgradeType: [InPlace, Replace, ""] },
          osImageStream, pausedUntil, platform, release: { image: text }, replicas: number, taints, tuningConfig }
  status: { conditions: *condition, nodesInfo, osImageStream, platform, replicas: number, version: text }
Backend.uplevel:
  spec: { budget, budgetSeconds: number, interval, target }
  status: { new: *tally, reused: *tally }

# What expressions see besides objects.
"@cluster": { from: text, hostedCluster, kubernetes: text, name, phase: [installing, updating, settled], role: [hub, hosted], to: text,
              topology: [HighlyAvailable, SingleReplica, External, DualReplica, HighlyAvailableArbiter, ...] }
"@run":
  planned: flag
  steps: { action, allow, cluster, expectsRefusal: flag, name, object, step }
  requests: { action, allow, generation: number, object, patch, release, step, withdrawal: flag }

# The values of fields of k8s-openapi's types, which it has only as text.
"@values":
  PodStatus: { phase: [Pending, Running, Succeeded, Failed, Unknown, ""], qosClass: [Guaranteed, Burstable, BestEffort, ""] }
  PodSpec: { restartPolicy: [Always, OnFailure, Never, ""] }
  Container: { imagePullPolicy: [Always, IfNotPresent, Never, ""] }
  ContainerStateWaiting:
    reason: [ContainerCreating, PodInitializing, CrashLoopBackOff, ErrImagePull, ImagePullBackOff, InvalidImageName,
             CreateContainerConfigError, CreateContainerError, RunContainerError, ...]
  ContainerStateTerminated: { reason: [Completed, Error, OOMKilled, StartError, ContainerStatusUnknown, ...] }
  Taint: { effect: &effect [NoSchedule, PreferNoSchedule, NoExecute, ""] }
  Toleration: { effect: *effect }
  NamespaceStatus: { phase: [Active, Terminating, ""] }
  PersistentVolumeClaimStatus: { phase: [Pending, Bound, Lost, ""] }
  ServiceSpec: { type: [ClusterIP, NodePort, LoadBalancer, ExternalName, ""] }
  DeploymentStrategy: { type: [Recreate, RollingUpdate, ""] }
  DaemonSetUpdateStrategy: &update { type: [OnDelete, RollingUpdate, ...] }
  StatefulSetUpdateStrategy: *update
  DeploymentCondition:
    status: &status ["True", "False", Unknown, ""]
    reason: [MinimumReplicasAvailable, MinimumReplicasUnavailable, NewReplicaSetAvailable, ProgressDeadlineExceeded, ...]
  JobCondition: { status: *status }
  NodeCondition: { status: *status }
  PodCondition: { status: *status }
  Condition: { status: *status }
