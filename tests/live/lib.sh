# shellcheck shell=bash
# What the service scripts and .ci/run share. Tools are kept in $CACHE, outside the checkout.

CACHE=${AGENTOPS_EVAL_TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/agentops-eval-live}
mkdir -p "$CACHE/bin"
export CACHE PATH="$CACHE/bin:$PATH"
services=()

# need_debian PROGRAM PACKAGE...
need_debian() {
  command -v "$1" >/dev/null && return
  local as_root=()
  [ "$(id -u)" -eq 0 ] || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${@:2}"
}

# need_conda PROGRAM PACKAGE
need_conda() {
  [ -x "$CACHE/bin/$1" ] && return
  micromamba create -q -y -p "$CACHE/conda-$1" -c conda-forge "$2"
  ln -sf "$CACHE/conda-$1/bin/$1" "$CACHE/bin/$1"
}

# need_python NAME REQUIREMENT...: a virtual environment at $CACHE/NAME
need_python() {
  local venv=$CACHE/$1
  [ "$(cat "$venv/requirements" 2>/dev/null)" = "${*:2}" ] && return
  python3 -m venv "$venv"
  "$venv/bin/pip" install -q "${@:2}"
  echo "${*:2}" >"$venv/requirements"
}

need_frameworks() {
  need_python frameworks openai-agents==0.30.0 openinference-instrumentation-openai-agents==2.6.0 mcp==2.4.1 \
    langgraph==1.3.6 langchain==1.7.1 langchain-openai==1.8.11 openinference-instrumentation-langchain==0.1.90 \
    'pydantic-ai-slim[openai,ag-ui]==2.85.0' ag-ui-protocol==1.0.0 openinference-instrumentation-openai==0.1.81 \
    opentelemetry-sdk==1.46.2 opentelemetry-exporter-otlp-proto-http==1.46.2 uvicorn==0.58.0 starlette==1.11.2
}

need_adk() {
  need_python adk 'google-adk[a2a]==2.17.1' opentelemetry-exporter-otlp-proto-http
}

# need_npm NAME PACKAGE...: a folder at $CACHE/NAME with its node_modules
need_npm() {
  local folder=$CACHE/$1
  need_debian npm npm
  [ "$(cat "$folder/requirements" 2>/dev/null)" = "${*:2}" ] && return
  npm install --loglevel error --ignore-scripts --prefix "$folder" "${@:2}"
  echo "${*:2}" >"$folder/requirements"
}

free_port() {
  python3 -c 'import socket; s = socket.create_server(("127.0.0.1", 0)); print(s.getsockname()[1])'
}

# start_service NAME COMMAND...: runs it in a process group of its own, logging to $SCRATCH/NAME.log
start_service() {
  setsid "${@:2}" >"$SCRATCH/$1.log" 2>&1 </dev/null &
  services+=($!)
}

# wait_for NAME URL
wait_for() {
  for _ in $(seq 600); do
    curl -fsS --noproxy '*' --max-time 5 -o /dev/null "$2" 2>/dev/null && return
    sleep 0.2
  done
  echo "$1 did not become ready at $2" >&2
  tail -n 30 "$SCRATCH/$1.log" >&2
  return 1
}

stop_services() {
  local pid
  for pid in "${services[@]}"; do
    kill -KILL -- "-$pid" 2>/dev/null || true
    wait "$pid" 2>/dev/null || true
  done
  rm -rf "$SCRATCH"
}
