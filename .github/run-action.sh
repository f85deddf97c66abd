#!/usr/bin/env bash
# The step of action.yml that turns its inputs into a run of uplevel.
set -euo pipefail

folder=$(mktemp -d "$RUNNER_TEMP/uplevel-run-XXXXXX")
echo "artifacts=$folder" >>"$GITHUB_OUTPUT"

arguments=(e2e "--profile=$PROFILE" "--artifacts=$folder" ${SUITE:+"--suite=$SUITE"} ${FROM:+"--from=$FROM"} ${TO:+"--to=$TO"})
while read -r line; do arguments+=(${line:+"--set=$line"}); done <<<"${SET:-}"
while read -r line; do arguments+=(${line:+"$line"}); done <<<"${ARGS:-}"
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
  3) verdict=inconclusive ;;
  *) verdict=interrupted ;;
esac
echo "verdict=$verdict" >>"$GITHUB_OUTPUT"
exit "$code"
