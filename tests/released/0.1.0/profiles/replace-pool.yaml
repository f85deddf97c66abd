# yaml-language-server: $schema=../schemas/profile.json
apiVersion: uplevel/v1
kind: Profile
name: replace-pool
description: A hosted cluster whose node pool is of the Replace type.
extends: hypershift
suites: [replace-pool]
vars: { upgradeType: Replace }
