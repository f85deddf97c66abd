# The types of condition that each kind's own controllers set. Many are absent while all is well, so a rule may
# name one that no object has. Any other type must be seen on some object, or the rule cannot pass.
"*": [Reconciling, Stalled]
Node: [Ready, MemoryPressure, DiskPressure, PIDPressure, NetworkUnavailable]
Pod: [PodScheduled, PodReadyToStartContainers, Initialized, ContainersReady, Ready, DisruptionTarget, PodResizePending, PodResizeInProgress]
Deployment: [Available, Progressing, ReplicaFailure]
ReplicaSet: [ReplicaFailure]
DaemonSet: []
StatefulSet: []
Job: [Complete, Failed, FailureTarget, SuccessCriteriaMet, Suspended]
PodDisruptionBudget: [DisruptionAllowed]
PersistentVolumeClaim: [Resizing, FileSystemResizePending, ControllerResizeError, NodeResizeError, ModifyingVolume, ModifyVolumeError]
Namespace: [NamespaceDeletionDiscoveryFailure, NamespaceDeletionContentFailure, NamespaceDeletionGroupVersionParsingFailure,
            NamespaceContentRemaining, NamespaceFinalizersRemaining]
CustomResourceDefinition: [Established, NamesAccepted, NonStructuralSchema, Terminating, KubernetesAPIApprovalPolicyConformant]
CertificateSigningRequest: [Approved, Denied, Failed]
APIService: [Available]
ClusterVersion: [Available, Progressing, Failing, Upgradeable, ReleaseAccepted, RetrievedUpdates, Invalid, ImplicitlyEnabledCapabilities,
                 UpgradeableAdminAckRequired, UpgradeableClusterOperators, UpgradeableClusterVersionOverrides,
                 UpgradeableDeletesInProgress, UpgradeableUpgradeInProgress]
ClusterOperator: [Available, Progressing, Degraded, Upgradeable, EvaluationConditionsDetected, Disabled]
MachineConfigPool: [Updated, Updating, Degraded, NodeDegraded, RenderDegraded, PinnedImageSetsDegraded, BuildPending, Building,
                    BuildSuccess, BuildFailed, BuildInterrupted, ImageBuildDegraded]
HostedCluster: [Available, Progressing, Degraded, EtcdAvailable, KubeAPIServerAvailable, InfrastructureReady, IgnitionEndpointAvailable,
                ValidConfiguration, ValidReleaseImage, ValidReleaseInfo, SupportedHostedCluster, ReconciliationActive,
                ReconciliationSucceeded, ClusterVersionAvailable, ClusterVersionProgressing, ClusterVersionSucceeding,
                ClusterVersionUpgradeable, ClusterVersionReleaseAccepted, ClusterVersionRetrievedUpdates]
NodePool: [Ready, UpdatingVersion, UpdatingConfig, UpdatingPlatformMachineTemplate, AllMachinesReady, AllNodesHealthy, AutoscalingEnabled,
           AutorepairEnabled, ReachedIgnitionEndpoint, ReconciliationActive, SupportedVersionSkew, UpdateManagementEnabled,
           ValidGeneratedPayload, ValidMachineConfig, ValidReleaseImage, ValidTuningConfig, ValidArchPlatform, ValidPlatformImage,
           ValidPlatformConfig, IgnitionEndpointAvailable]
ControlPlaneComponent: [Available, RolloutComplete]
