name: uplevel
description: Upgrade a kind cluster, a sandbox or a cluster of your own, judge the run, and name the object to blame.
branding: { icon: arrow-up-circle, color: green }

inputs:
  profile:
    description: A profile's name or file.
    default: kind
  suite:
    description: A suite's name or file, in place of the profile's.
    default: ""
  from:
    description: The version to start from, in place of the profile's. Quote it.
    default: ""
  to:
    description: The version to upgrade to, in place of the profile's. Quote it.
    default: ""
  set:
    description: Variables, one KEY=VALUE on each line.
    default: ""
  args:
    description: More arguments for `uplevel e2e`, one on each line.
    default: ""
  artifact-name:
    description: The name to upload the reports under. The default holds the job's name and its place in the matrix.
    default: ""
  kind-version:
    description: The kind to use, where the profile needs one. Empty leaves whatever is on the PATH.
    default: v0.31.0
  version:
    description: The release of uplevel to download, such as v0.1.0, for an action that is pinned by commit. The default is the action's own tag.
    default: ""
  merge:
    description: A folder of downloaded shards or runs. With it, the action merges those and runs nothing.
    default: ""
  baseline:
    description: A folder of earlier runs to compare with. The step fails if the new runs are worse. If the folder is empty or absent, the step only warns.
    default: ""
  baseline-args:
    description: More arguments for `uplevel compare`, one on each line, such as --state.
    default: ""

outputs:
  comparison:
    description: With a baseline, passed, failed or inconclusive, for the comparison alone.
    value: ${{ steps.run.outputs.comparison }}
  verdict:
    description: passed, failed, inconclusive or interrupted. Empty after bad input.
    value: ${{ steps.run.outputs.verdict }}
  artifacts:
    description: The folder that holds the reports.
    value: ${{ steps.run.outputs.artifacts }}

runs:
  using: composite
  steps:
    # hashFiles sees only the caller's workspace, and this action may be outside it.
    - id: source
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        source .github/sha256.sh
        digest() { find "$@" -type f -print0 | sort -z | xargs -0 "${sha256[@]}" | "${sha256[@]}" | cut -c-32; }
        program=$(digest Cargo.toml Cargo.lock harness links profiles rules suites targets)
        servers=$(digest harness/src/sandbox/plane/binaries.rs)
        printf 'program=%s\nservers=%s\n' "$program" "$servers" >>"$GITHUB_OUTPUT"

    # Only a release's own tag is certain to be the source of its binaries.
    - id: release
      name: Fetch the released program
      shell: bash
      env:
        REPOSITORY: ${{ github.action_repository }}
        REF: ${{ github.action_ref }}
        VERSION: ${{ inputs.version }}
      run: |
        tag='^v[0-9]+\.[0-9]+\.[0-9]+'
        if [ -n "$VERSION" ]; then
          REF=v${VERSION#v}
          [[ $REF =~ $tag ]] || { echo '::error::The input version is not a release; write one such as v0.1.0'; exit 2; }
        fi
        # An action that is used by its path has no repository of its own.
        url=$GITHUB_SERVER_URL/${REPOSITORY:-$GITHUB_REPOSITORY}/releases/download/$REF
        if [[ $REF =~ $tag ]] && bash "$GITHUB_ACTION_PATH/.github/fetch-release.sh" "$url" "$RUNNER_TEMP/uplevel/bin"; then
          echo fetched=true >>"$GITHUB_OUTPUT"
        fi

    # Restored and saved apart, so that a run that fails still fills the cache.
    - id: program
      if: steps.release.outputs.fetched != 'true'
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ runner.temp }}/uplevel
        key: uplevel-program-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.program }}
    - name: Build uplevel
      if: steps.release.outputs.fetched != 'true' && steps.program.outputs.cache-hit != 'true'
      shell: bash
      run: |
        if ! command -v rustup >/dev/null; then
          echo '::error::uplevel must be built, and this runner has no rustup. Install it, or name a release with the input version'
          exit 1
        fi
        rustup toolchain install stable --profile minimal --no-self-update
        cargo +stable install --locked --path "$GITHUB_ACTION_PATH" --root "$RUNNER_TEMP/uplevel" --target-dir "$RUNNER_TEMP/uplevel-build"
    - if: steps.release.outputs.fetched != 'true' && steps.program.outputs.cache-hit != 'true'
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ runner.temp }}/uplevel
        key: ${{ steps.program.outputs.cache-primary-key }}

    # Inputs go through the environment, so that none of them can become shell syntax.
    - id: needs
      name: Find what the profile needs
      if: inputs.merge == ''
      shell: bash
      env:
        PROFILE: ${{ inputs.profile }}
        SUITE: ${{ inputs.suite }}
        FROM: ${{ inputs.from }}
        TO: ${{ inputs.to }}
        SET: ${{ inputs.set }}
        ARGS: ${{ inputs.args }}
      run: PATH="$RUNNER_TEMP/uplevel/bin:$PATH" bash "$GITHUB_ACTION_PATH/.github/run-action.sh" --needs

    # Only the servers: the same folder holds the key that hides secrets in journals.
    - name: Cache the control-plane binaries
      if: steps.needs.outputs.servers == 'true'
      uses: actions/cache@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: |
          ${{ steps.needs.outputs.cache }}/etcd-*
          ${{ steps.needs.outputs.cache }}/kubernetes-server-*
        key: uplevel-servers-only-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.servers }}-${{ inputs.profile }}

    - name: Fetch kind
      if: steps.needs.outputs.kind == 'true' && inputs.kind-version != ''
      shell: bash
      env:
        VERSION: ${{ inputs.kind-version }}
      run: bash "$GITHUB_ACTION_PATH/.github/fetch-kind.sh" "https://github.com/kubernetes-sigs/kind/releases/download/$VERSION" "$RUNNER_TEMP/uplevel-kind"

    - id: run
      name: Run uplevel
      shell: bash
      env:
        PROFILE: ${{ inputs.profile }}
        SUITE: ${{ inputs.suite }}
        FROM: ${{ inputs.from }}
        TO: ${{ inputs.to }}
        SET: ${{ inputs.set }}
        ARGS: ${{ inputs.args }}
        MERGE: ${{ inputs.merge }}
        BASELINE: ${{ inputs.baseline }}
        BASELINE_ARGS: ${{ inputs.baseline-args }}
      run: PATH="$RUNNER_TEMP/uplevel/bin:$RUNNER_TEMP/uplevel-kind:$PATH" exec bash "$GITHUB_ACTION_PATH/.github/run-action.sh"

    - name: Upload the reports
      if: always() && steps.run.outputs.artifacts != ''
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ inputs.artifact-name || format('uplevel-{0}-{1}-{2}', github.job, strategy.job-index, github.run_attempt) }}
        path: ${{ steps.run.outputs.artifacts }}
        if-no-files-found: ignore
