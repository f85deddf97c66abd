#!/usr/bin/env bash
# The step of action.yml that turns its inputs into a run of uplevel.
# With --needs it runs nothing, and says whether that run would need kind or the sandbox's servers.
set -euo pipefail

arguments=(e2e "--profile=$PROFILE" ${SUITE:+"--suite=$SUITE"} ${FROM:+"--from=$FROM"} ${TO:+"--to=$TO"})
while read -r line; do arguments+=(${line:+"--set=$line"}); done <<<"${SET:-}"
while read -r line; do arguments+=(${line:+"$line"}); done <<<"${ARGS:-}"

if [ "${1:-}" = --needs ]; then
  # A cluster that exists needs neither. Bad input is left for the run itself to report.
  plan=
  [[ ${ARGS:-} == *--kubeconfig* ]] || plan=$(uplevel "${arguments[@]}" --dry-run 2>/dev/null) || true
  has() { grep -Eq "$1" <<<"$plan" && echo true || echo false; }
  [ "$(uname -s)" = Darwin ] && caches=$HOME/Library/Caches || caches=${XDG_CACHE_HOME:-$HOME/.cache}
  {
    echo "kind=$(has '^profile .*, on kind')"
    echo "servers=$(has '^profile .*, in a sandbox|^ +[0-9]+\. .*hosted')"
    echo "cache=${UPLEVEL_CACHE:-$caches/uplevel}"
  } >>"$GITHUB_OUTPUT"
  exit
fi

if [ -n "${MERGE:-}" ] && [ ! -d "$MERGE" ]; then
  echo '::error::The input merge names no folder. Download the shards to it first; if none was uploaded, see their jobs'
  exit 2
fi

folder=$(mktemp -d "$RUNNER_TEMP/uplevel-run-XXXXXX")
echo "artifacts=$folder" >>"$GITHUB_OUTPUT"
arguments+=("--artifacts=$folder")
if [ -n "${MERGE:-}" ]; then
  # The runs go along, so that the merged page's links work in the artifact.
  cp -R "$MERGE" "$folder/runs"
  arguments=(report "$folder/runs" "--artifacts=$folder")
fi

# A cancelled job signals this shell alone. uplevel must hear of it to write its reports.
uplevel "${arguments[@]}" &
run=$!
trap 'kill -TERM "$run"' INT TERM
while true; do
  wait "$run" && code=0 || code=$?
  kill -0 "$run" 2>/dev/null || break
done

verdict() {
  case $1 in
    0) echo passed ;;
    1) echo failed ;;
    2) ;;
    130 | 143) echo interrupted ;;
    *) echo inconclusive ;;
  esac
}

if [ -n "${BASELINE:-}" ] && [[ $code == [013] ]]; then
  if [ -z "$(ls -A -- "$BASELINE" 2>/dev/null)" ]; then
    echo '::warning::The input baseline names no folder with runs in it, so nothing was compared'
  else
    arguments=(compare "--artifacts=$folder/compare")
    while read -r line; do arguments+=(${line:+"$line"}); done <<<"${BASELINE_ARGS:-}"
    uplevel "${arguments[@]}" -- "$BASELINE" "$folder" && compared=0 || compared=$?
    echo "comparison=$(verdict "$compared")" >>"$GITHUB_OUTPUT"
    # A run that failed stays failed, even if the baseline did too.
    [ "$code" = 1 ] || [ "$compared" = 0 ] || code=$compared
  fi
fi
echo "verdict=$(verdict "$code")" >>"$GITHUB_OUTPUT"
exit "$code"
