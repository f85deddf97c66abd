# yaml-language-server: $schema=../schemas/profile.json
apiVersion: uplevel/v1
kind: Profile
name: z-stream
description: One self-managed cluster, from 4.18.0 to 4.18.5.
extends: openshift
suites: [z-stream]
to: 4.18.5
