# yaml-language-server: $schema=../schemas/profile.json
apiVersion: uplevel/v1
kind: Profile
name: hypershift
description: A hub and one hosted cluster on the Agent platform, upgraded by one minor version.
provider: sandbox
clusters: [hub, hosted]
suites: [hypershift-upgrade]
from: 4.18.0
to: 4.19.5
