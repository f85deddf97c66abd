# The fields of the kinds that k8s-openapi does not describe. A name with nothing under it may hold anything,
# and one with a list only those values.
"@condition": &condition { type, status: ["True", "False", Unknown, unknown, ""], reason, message, lastTransitionTime, lastUpdateTime, lastHeartbeatTime, lastProbeTime, observedGeneration, severity }
"@release": &release { architecture, channels, image, url, version }
"@history": &history { acceptedRisks, completionTime, image, startedTime, state: [Completed, Partial, ""], verified, version }
"@rendered": &rendered { apiVersion, fieldPath, kind, name, namespace, resourceVersion, source, uid }
"@tally": &tally { down, downSeconds, error, failed, longestSeconds, outages, requests }

ClusterVersion.config.openshift.io:
  spec: { capabilities, channel, clusterID, signatureStores, upstream,
          desiredUpdate: { acceptRisks, architecture, force, image, version },
          overrides: { group, kind, name, namespace, unmanaged } }
  status: { availableUpdates: *release, capabilities, conditionalUpdateRisks, conditionalUpdates, conditions: *condition,
            desired: *release, history: *history, observedGeneration, versionHash }
ClusterOperator.config.openshift.io:
  spec:
  status: { conditions: *condition, extension, relatedObjects, versions: { name, version } }
MachineConfigPool.machineconfiguration.openshift.io:
  spec: { configuration: *rendered, machineConfigSelector, maxUnavailable, nodeSelector, osImageStream, paused, pinnedImageSets }
  status: { certExpirys, conditions: *condition, configuration: *rendered, degradedMachineCount, machineCount, observedGeneration,
            osImageStream, poolSynchronizersStatus, readyMachineCount, unavailableMachineCount, updatedMachineCount }
HostedCluster.hypershift.openshift.io:
  spec: { additionalTrustBundle, auditWebhook, autoNode, autoscaling, capabilities, channel, clusterID, configuration,
          controlPlaneRelease: { image }, controllerAvailabilityPolicy, dns, etcd, fips, imageContentSources, infraID,
          infrastructureAvailabilityPolicy, issuerURL, kubeAPIServerDNSName, labels, monitoring, networking, nodeSelector,
          olmCatalogPlacement, operatorConfiguration, pausedUntil, platform, pullSecret, release: { image }, secretEncryption,
          serviceAccountSigningKey, services, sshKey, tolerations, updateService }
  status: { autoNode, conditions: *condition, configuration, controlPlaneEndpoint, controlPlaneVersion, customKubeconfig,
            ignitionEndpoint, kubeadminPassword, kubeconfig, oauthCallbackURLTemplate, payloadArch, platform, secretEncryption,
            version: { availableUpdates: *release, conditionalUpdates, desired: *release, history: *history, observedGeneration } }
NodePool.hypershift.openshift.io:
  spec: { arch, autoScaling: { max, min }, clusterName, config, nodeDrainTimeout, nodeLabels, nodeVolumeDetachTimeout,
          management: { autoRepair, inPlace: { maxUnavailable }, replace: { rollingUpdate: { maxSurge, maxUnavailable }, strategy }, upgradeType },
          osImageStream, pausedUntil, platform, release: { image }, replicas, taints, tuningConfig }
  status: { conditions: *condition, nodesInfo, osImageStream, platform, replicas, version }
Backend.uplevel:
  spec: { budget, budgetSeconds, interval, target }
  status: { new: *tally, reused: *tally }

# What expressions see besides objects.
"@cluster": { from, hostedCluster, kubernetes, name, phase: [installing, updating, settled], role: [hub, hosted], to, topology }
"@podPhase": [Pending, Running, Succeeded, Failed, Unknown, ""]
"@run":
  planned:
  steps: { action, allow, cluster, expectsRefusal, name, object, step }
  requests: { action, allow, generation, object, patch, release, step }
