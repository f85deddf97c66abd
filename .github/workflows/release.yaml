name: Release

on:
  push: { tags: ["v*"] }

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        # Linux builds in a container, whose C library stays old when the runners move on.
        include:
          - { runner: ubuntu-24.04, container: "rust:1-bookworm" }
          - { runner: ubuntu-24.04-arm, container: "rust:1-bookworm" }
          - { runner: macos-15, container: "" }
          - { runner: macos-15-intel, container: "" }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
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
      - name: Check that it needs no newer C library than RHEL 9's
        if: runner.os == 'Linux'
        shell: bash
        run: |
          needed=$(objdump -T target/dist/uplevel | grep -oP 'GLIBC_2\.\K[0-9]+' | sort -n | tail -n 1)
          test "$needed" -le 34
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
