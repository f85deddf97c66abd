# yaml-language-server: $schema=../schemas/profile.json
apiVersion: uplevel/v1
kind: Profile
name: control-plane-only
description: One self-managed cluster, from 4.18.0 to 4.20.0 with its workers paused.
extends: openshift
suites: [control-plane-only]
to: 4.20.0
