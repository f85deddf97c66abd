#!/usr/bin/env bash
# Puts the program that the release at the URL $1 has for this machine into the folder $2.
# It fails, and leaves nothing, unless the download is whole and runs here.
set -uo pipefail
# shellcheck source=.github/sha256.sh
source "$(dirname "$0")/sha256.sh"

name="uplevel-$(uname -s)-$(uname -m).tar.gz"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

if (
  cd "$work" &&
    curl --fail --silent --show-error --location --retry 3 --remote-name-all "$1/$name" "$1/$name.sha256" &&
    "${sha256[@]}" --check "$name.sha256" &&
    tar -xzf "$name" uplevel &&
    ./uplevel --version
); then
  mkdir -p "$2" && mv "$work/uplevel" "$2/"
else
  echo "$1 has no $name that works here, so uplevel will be built from source"
  exit 1
fi
