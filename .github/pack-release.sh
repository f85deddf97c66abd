#!/usr/bin/env bash
# Packs the program $1, built for this machine, into the folder $2 as fetch-release.sh expects it.
set -euo pipefail
# shellcheck source=.github/sha256.sh
source "$(dirname "$0")/sha256.sh"

name="uplevel-$(uname -s)-$(uname -m).tar.gz"
mkdir -p "$2"
tar -czf "$2/$name" -C "$(cd "$(dirname "$1")" && pwd)" uplevel -C "$(cd "$(dirname "$0")/.." && pwd)" LICENSE
cd "$2"
"${sha256[@]}" "$name" >"$name.sha256"
