# yaml-language-server: $schema=../schemas/profile.json
apiVersion: uplevel/v1
kind: Profile
name: autoscaled-pool
description: A hosted cluster whose node pool is autoscaled during its upgrade.
extends: hypershift
suites: [autoscaled-pool]
