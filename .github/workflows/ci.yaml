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
      - name: Cache the control-plane binaries and the tools
        uses: actions/cache@v4
        with:
          path: ~/.cache/uplevel
          key: uplevel-ci-${{ runner.os }}-${{ hashFiles('harness/src/sandbox/plane/binaries.rs', '.ci/run') }}
      - uses: mamba-org/setup-micromamba@v2
        with: { init-shell: none }
      - name: Let a test make a network namespace of its own
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      # kind has jobs of its own below, and the labelled captures are not in this repository.
      - run: .ci/run --no-kind --no-data
        env: { UPLEVEL_CHROMIUM: google-chrome }

  # Live, what the tests only replay.
  sweep:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        cases: [all, faults]
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - run: rustup toolchain install stable --profile minimal --no-self-update
      - uses: Swatinem/rust-cache@v2
      - name: Cache the control-plane binaries
        uses: actions/cache@v4
        with:
          path: ~/.cache/uplevel
          key: uplevel-sweep-${{ matrix.cases }}-${{ runner.os }}-${{ hashFiles('harness/src/sandbox/plane/binaries.rs') }}
      - run: cargo xtask sweep --seeds 1 --${{ matrix.cases }}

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
