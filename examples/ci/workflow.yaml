# A GitHub Actions workflow: three shards, and one verdict.
name: nightly
on:
  schedule: [{ cron: "17 2 * * *" }]
permissions: { contents: read }
jobs:
  shard:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix: { shard: [1, 2, 3] }
    steps:
      - uses: actions/checkout@v4
      - uses: ./ # in another repository: OWNER/uplevel@TAG
        with:
          profile: examples/ci/nightly.yaml
          args: --shard=${{ matrix.shard }}/3
          artifact-name: shard-${{ matrix.shard }}-${{ github.run_attempt }}
          kind-version: ""
  merge:
    needs: shard
    if: always()
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: { pattern: shard-*, path: shards }
      - uses: ./
        with: { merge: shards }
