# yaml-language-server: $schema=../schemas/profile.json
apiVersion: uplevel/v1
kind: Profile
name: single-node
description: Single-node OpenShift.
extends: openshift
suites: [single-node]
vars: { masters: 1, workers: 0 }
