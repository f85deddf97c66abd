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

case $code in
  0) verdict=passed ;;
  1) verdict=failed ;;
  2) verdict= ;;
  130 | 143) verdict=interrupted ;;
  *) verdict=inconclusive ;;
esac
echo "verdict=$verdict" >>"$GITHUB_OUTPUT"
exit "$code"
