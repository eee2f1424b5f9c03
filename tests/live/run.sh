#!/usr/bin/env bash
# Runs the live tests: tests/live/run.sh [GROUP]...
# For each group, services/GROUP.sh installs and starts what GROUP.rs needs, on loopback. All of it is stopped again.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=tests/live/lib.sh
source tests/live/lib.sh

groups=("$@")
if [ ${#groups[@]} -eq 0 ]; then
  mapfile -t groups < <(basename -s .sh tests/live/services/*.sh)
fi

"${CARGO:-cargo}" test --locked --test live --no-run
for group in "${groups[@]}"; do
  echo "== live tests: $group"
  (
    SCRATCH=$(mktemp -d)
    export SCRATCH
    trap stop_services EXIT
    # shellcheck source=/dev/null
    source "tests/live/services/$group.sh"
    "${CARGO:-cargo}" test --locked --test live -- "$group::"
  )
done
