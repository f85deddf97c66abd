name: Release

on:
  push: { tags: ["v*"] }

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        # The oldest Ubuntu, so that the program runs with an old C library too.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: { persist-credentials: false }
      - run: rustup toolchain install stable --profile minimal --no-self-update
      - run: cargo +stable build --profile dist --locked --package uplevel
      - name: Check that it is the tag's version, and that it judges a run
        run: |
          test "$(target/dist/uplevel --version)" = "uplevel ${GITHUB_REF_NAME#v}"
          GITHUB_ACTIONS='' target/dist/uplevel check examples/failed-run && code=0 || code=$?
          test "$code" = 1
      - run: .github/pack-release.sh target/dist/uplevel dist
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: ${{ matrix.runner }}
          path: dist

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: { path: dist, merge-multiple: true }
      - run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
