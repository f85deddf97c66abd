# yaml-language-server: $schema=../schemas/profile.json
apiVersion: uplevel/v1
kind: Profile
name: retarget
description: One self-managed cluster whose z-stream upgrades change course.
extends: openshift
suites: [retarget]
to: 4.18.5
