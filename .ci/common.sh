# shellcheck shell=bash

# shellcheck disable=SC2034  # for the scripts that read this one
cores=$(nproc)

stage() { printf '\n== %s (at %d s)\n' "$1" "$SECONDS"; }

sources() { git ls-files -z --cached --others --exclude-standard -- "$@"; }
