# shellcheck shell=bash
need_frameworks
need_adk
need_npm ai-sdk ai@7.1.21 @ai-sdk/openai@4.0.118 @ai-sdk/otel@1.0.185 zod@4.6.7 @opentelemetry/api@1.9.1 \
  @opentelemetry/sdk-trace-node@2.12.2 @opentelemetry/exporter-trace-otlp-http@0.223.3

export SHOP=$SCRATCH/shop
cp -r tests/live/agents/shop "$SHOP"
ln -s "$CACHE/ai-sdk/node_modules" "$SHOP/node_modules"

port=$(free_port)
start_service model python3 "$SHOP/model.py" "$port"
wait_for model "http://127.0.0.1:$port"

# The agents find the model as they would a real one. None of them reports to its makers.
export OPENAI_BASE_URL=http://127.0.0.1:$port/v1 OPENAI_API_KEY=unused
export GOOGLE_GEMINI_BASE_URL=http://127.0.0.1:$port GOOGLE_API_KEY=unused
export LANGSMITH_TRACING=false PYTHONPATH=$SHOP

# The command that serves each framework's agent, once a port is added.
export OPENAI_AGENTS_START="$CACHE/frameworks/bin/python $SHOP/serve.py on_openai_agents"
export PYDANTIC_AI_START="$CACHE/frameworks/bin/python $SHOP/serve.py on_pydantic_ai"
export LANGGRAPH_START="$CACHE/frameworks/bin/python $SHOP/serve.py on_langgraph"
export AI_SDK_START="node $SHOP/on_ai_sdk.mjs"
export ADK_START="$CACHE/adk/bin/python $SHOP/serve.py on_adk"
export ADK_API_START="$CACHE/adk/bin/adk api_server $SHOP/adk --no-reload --no_use_local_storage --a2a --host 127.0.0.1 --port"

# Routes that need nothing special of a server share one, at NAME_URL.
servers=(OPENAI_AGENTS PYDANTIC_AI LANGGRAPH AI_SDK ADK ADK_API)
for name in "${servers[@]}"; do
  port=$(free_port)
  start=${name}_START
  read -ra command <<<"${!start}"
  start_service "$name" "${command[@]}" "$port"
  export "${name}_URL=http://127.0.0.1:$port"
done
for name in "${servers[@]}"; do
  url=${name}_URL
  wait_for "$name" "${!url}/health"
done
