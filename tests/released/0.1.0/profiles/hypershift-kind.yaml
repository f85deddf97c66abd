# yaml-language-server: $schema=../schemas/profile.json
apiVersion: uplevel/v1
kind: Profile
name: hypershift-kind
description: The hypershift suite with a real kind cluster as its hub, upgraded with kubeadm. It needs Docker.
extends: kind
clusters: [hub, hosted]
suites: [hypershift-upgrade]
from: 4.20.0
to: 4.21.0
