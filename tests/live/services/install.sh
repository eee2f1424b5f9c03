# shellcheck shell=bash
# The linters of workflows and actions, and the wheel. That takes a full release build, unless WHEEL names one.

need_conda actionlint actionlint
need_python install check-jsonschema==0.39.0
# The action's steps find a python3 with pip here, as they do on GitHub's runners.
export PATH="$CACHE/install/bin:$PATH"

if [ -z "${WHEEL:-}" ]; then
  pip wheel -q --wheel-dir "$SCRATCH/dist" .
  WHEEL=$(echo "$SCRATCH"/dist/*.whl)
fi
export WHEEL
