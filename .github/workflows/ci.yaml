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
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: { persist-credentials: false }
      - run: rustup toolchain install stable --profile minimal --component rustfmt,clippy --no-self-update
      - uses: Swatinem/rust-cache@6323deb102c322ba6fcbdcafc7e3dddab59af2b6 # v2.9.2
      - name: Cache the control-plane binaries and the tools
        uses: actions/cache@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: |
            ~/.cache/uplevel/*
            !~/.cache/uplevel/redaction.key
          key: uplevel-ci-${{ runner.os }}-${{ hashFiles('harness/src/sandbox/plane/binaries.rs', '.ci/run') }}
      - uses: mamba-org/setup-micromamba@d7c9bd84e824b79d2af72a2d4196c7f4300d3476 # v3.0.0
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
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: { persist-credentials: false }
      - run: rustup toolchain install stable --profile minimal --no-self-update
      - uses: Swatinem/rust-cache@6323deb102c322ba6fcbdcafc7e3dddab59af2b6 # v2.9.2
      - name: Cache the control-plane binaries
        uses: actions/cache@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: |
            ~/.cache/uplevel/*
            !~/.cache/uplevel/redaction.key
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
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: { persist-credentials: false }
      - uses: ./
        with:
          profile: ${{ matrix.profile }}
