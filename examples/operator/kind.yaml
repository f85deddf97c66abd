apiVersion: uplevel/v1
kind: Profile
name: widgets-on-kind
description: The same suite on kind, where the operator runs in its pod. Build the two images first.
extends: kind
suites: [./suite.yaml]
images: ["widget-operator:1", "widget-operator:2"]
