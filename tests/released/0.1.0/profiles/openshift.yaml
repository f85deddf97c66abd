# yaml-language-server: $schema=../schemas/profile.json
apiVersion: uplevel/v1
kind: Profile
name: openshift
description: One self-managed OpenShift cluster, upgraded by one minor version.
provider: sandbox
clusters: [cluster]
suites: [openshift-upgrade]
from: 4.18.0
to: 4.19.5
