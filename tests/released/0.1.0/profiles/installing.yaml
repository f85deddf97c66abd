# yaml-language-server: $schema=../schemas/profile.json
apiVersion: uplevel/v1
kind: Profile
name: installing
description: One OpenShift cluster, handed over while it is still installing.
extends: openshift
suites: [install-overrides]
vars: { installing: true }
