# shellcheck shell=bash
need_adk
export ADK_BIN=$CACHE/adk/bin ADK_AGENTS=$SCRATCH/agents PYTHONDONTWRITEBYTECODE=1
cp -r tests/live/agents/adk "$ADK_AGENTS"

rest=$(free_port)
start_service api_server "$ADK_BIN/adk" api_server --host 127.0.0.1 --port "$rest" --no-reload --no_use_local_storage --a2a "$ADK_AGENTS"
export ADK_URL=http://127.0.0.1:$rest
wait_for api_server "$ADK_URL/list-apps"

a2a=$(free_port)
start_service to_a2a "$ADK_BIN/python" "$ADK_AGENTS/serve_a2a.py" "$a2a"
export TO_A2A_URL=http://127.0.0.1:$a2a
wait_for to_a2a "$TO_A2A_URL/.well-known/agent-card.json"
