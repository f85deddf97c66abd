name: "%name%"
on: [pull_request]
permissions: { contents: read }
jobs:
  upgrade:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: { fetch-depth: 0 }
      - name: Check out the previous release, which is the latest tag
        run: git worktree add previous "$(git describe --tags --abbrev=0 HEAD^ || git rev-parse HEAD^)"
      # Name the repository that you got uplevel from. kind runs your containers; `kubernetes` is faster, and does not.
      - uses: OWNER/uplevel@v0.1.0
        with:
          profile: kind
          suite: "%name%"
          set: "previous=../previous/%chart%"
