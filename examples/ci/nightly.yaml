# yaml-language-server: $schema=../../schemas/profile.json
apiVersion: uplevel/v1
kind: Profile
name: nightly
description: Three pairs of versions with two suites each, which is six runs.
extends: hypershift
matrix:
  versions:
    - { from: 4.18.0, to: 4.19.5 }
    - { from: 4.19.5, to: 4.20.1 }
    - { from: 4.20.1, to: 4.21.0 }
  suites: [hypershift-upgrade, scale-mid-rollout]
