# yaml-language-server: $schema=../schemas/suite.json
apiVersion: uplevel/v1
kind: Suite
name: retarget
description: Change the target of a running z-stream upgrade; then start another, and roll it back before it ends.
vars:
  first: 4.18.3 # begun, and given up for `to`
  regretted: 4.18.7 # begun after that, and rolled back to `to`
steps:
  - name: retarget
    include: change-of-course
    with: { begin: "${first}" }
  - name: roll back
    include: change-of-course
    with: { begin: "${regretted}" }
