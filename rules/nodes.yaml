apiVersion: uplevel/v1
kind: Rules
rules:
  - name: kubelet-skew
    description: A kubelet is never a newer minor than the API server, nor more than three older.
    for: Node
    let:
      kubelet: self.?status.nodeInfo.kubeletVersion.orValue('')
      behind: version(cluster.kubernetes).minor - version(kubelet).minor
    if: isVersion(kubelet) && isVersion(cluster.kubernetes)
    always: "behind >= 0 && behind <= (version(kubelet).minor < 25 ? 2 : 3)"
    message: kubelet {{ kubelet }} is outside the skew that API server {{ cluster.kubernetes }} supports
    blame: self
