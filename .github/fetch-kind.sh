#!/usr/bin/env bash
# Puts the kind that the release at the URL $1 has for this machine into the folder $2.
# It fails, and leaves nothing, unless the download is whole.
set -euo pipefail
# shellcheck source=.github/sha256.sh
source "$(dirname "$0")/sha256.sh"

case $(uname -m) in
  x86_64) machine=amd64 ;;
  aarch64) machine=arm64 ;;
  *) machine=$(uname -m) ;;
esac
name="kind-$(uname -s | tr '[:upper:]' '[:lower:]')-$machine"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

if ! (
  cd "$work" &&
    curl --fail --silent --show-error --location --retry 3 --remote-name-all "$1/$name" "$1/$name.sha256sum" &&
    "${sha256[@]}" --check "$name.sha256sum"
); then
  echo "$1 has no whole $name; correct the input kind-version, or leave it empty to use the kind on the PATH"
  exit 1
fi
mkdir -p "$2"
install -m 755 "$work/$name" "$2/kind"
