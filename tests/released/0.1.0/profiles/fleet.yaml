# yaml-language-server: $schema=../schemas/profile.json
apiVersion: uplevel/v1
kind: Profile
name: fleet
description: A hub and three hosted clusters.
extends: hypershift
suites: [fleet]
vars:
  hostedClusters: 3
  speedup: 60 # four control planes share the machine
