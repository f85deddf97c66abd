name: CI

on:
  push: { branches: [main] }
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - run: rustup toolchain install stable --profile minimal --component rustfmt,clippy --no-self-update
      - uses: Swatinem/rust-cache@v2
      - name: Cache the control-plane binaries
        uses: actions/cache@v4
        with:
          path: ~/.cache/uplevel
          key: uplevel-servers-${{ runner.os }}-${{ hashFiles('harness/src/sandbox/plane/binaries.rs') }}
      - run: cargo fmt --all --check
      - run: cargo clippy --workspace --all-targets --locked -- --deny warnings
      - run: cargo test --workspace --locked
        env: { UPLEVEL_CHROMIUM: google-chrome }

  upgrade:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        profile: [kind, hypershift-kind]
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - uses: ./
        with:
          profile: ${{ matrix.profile }}
