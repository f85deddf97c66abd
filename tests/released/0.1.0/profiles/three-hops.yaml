# yaml-language-server: $schema=../schemas/profile.json
apiVersion: uplevel/v1
kind: Profile
name: three-hops
description: One self-managed cluster, from 4.18.0 through each minor to 4.21.0.
extends: openshift
suites: [three-hops]
to: 4.21.0
