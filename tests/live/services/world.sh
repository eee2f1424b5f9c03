# shellcheck shell=bash
need_frameworks
need_adk

port=$(free_port)
start_service model python3 tests/live/agents/shop/model.py "$port"
wait_for model "http://127.0.0.1:$port"
export SCRIPTED_MODEL_URL=http://127.0.0.1:$port/v1 FRAMEWORKS_PYTHON=$CACHE/frameworks/bin/python
cp -r tests/live/agents/adk "$SCRATCH/adk"
export ADK_START="$CACHE/adk/bin/adk api_server $SCRATCH/adk --no-reload --no_use_local_storage --host 127.0.0.1 --port"
# Eight agents and eight servers start at once as it is.
export RUST_TEST_THREADS=1
