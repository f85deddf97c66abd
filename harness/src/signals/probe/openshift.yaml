# The backends that openshift/origin measures, under its names. Each is probed where the cluster has it.
- { name: openshift-api, api: image.openshift.io/v1, resource: namespaces/openshift/imagestreams }
- { name: oauth-api, api: oauth.openshift.io/v1, resource: oauthclients }
- { name: metrics-api, api: metrics.k8s.io/v1beta1, servedBy: { namespace: openshift-monitoring, name: metrics-server }, onWorkers: true }
- { name: ingress-to-oauth-server, route: { namespace: openshift-authentication, name: oauth-openshift }, contains: [ok] }
- name: ingress-to-console
  route: { namespace: openshift-console, name: console }
  contains: [Red Hat OpenShift, OKD]
  onWorkers: true
- name: image-registry
  route: { namespace: openshift-image-registry, name: default-route }
  servedBy: { namespace: openshift-image-registry, name: image-registry }
  onWorkers: true
