# shellcheck shell=bash disable=SC2034
# The command that hashes. macOS has shasum, and a Linux without Perl has only sha256sum.
if command -v shasum >/dev/null; then sha256=(shasum -a 256); else sha256=(sha256sum); fi
