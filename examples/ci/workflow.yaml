# A GitHub Actions workflow: three shards and one verdict, held against last week's.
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
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
      - uses: ./ # in another repository: OWNER/uplevel@TAG
        with:
          profile: examples/ci/nightly.yaml
          args: --shard=${{ matrix.shard }}/3
          artifact-name: shard-${{ matrix.shard }}-${{ github.run_attempt }}
  merge:
    needs: shard
    if: always()
    runs-on: ubuntu-24.04
    permissions: { contents: read, actions: read }
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: { pattern: shard-*, path: shards }
      - name: Fetch the last seven nights
        env: { GH_TOKEN: "${{ github.token }}" }
        run: |
          for id in $(gh run list --workflow "$GITHUB_WORKFLOW" --status completed --limit 7 --json databaseId --jq '.[].databaseId'); do
            gh run download "$id" --pattern 'shard-*' --dir "last-week/$id" || echo "::warning::Run $id has no shards"
          done
      - uses: ./
        with: { merge: shards, baseline: last-week }
