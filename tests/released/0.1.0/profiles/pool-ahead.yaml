# yaml-language-server: $schema=../schemas/profile.json
apiVersion: uplevel/v1
kind: Profile
name: pool-ahead
description: A hosted cluster whose node pool is asked to upgrade first.
extends: hypershift
suites: [pool-ahead]
