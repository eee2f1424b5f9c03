# shellcheck shell=bash
need_debian openssl openssl
export TLS_FILES=$SCRATCH/server
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 1 -subj /CN=agent \
  -addext basicConstraints=CA:false -addext subjectAltName=IP:127.0.0.1,DNS:agent.invalid \
  -keyout "$TLS_FILES.key" -out "$TLS_FILES.pem" 2>"$SCRATCH/openssl.log"

port=$(free_port)
export TLS_PROXY=http://127.0.0.1:$port
start_service proxy node tests/live/agents/behind_proxy.mjs "$port" "$TLS_FILES"
wait_for proxy "$TLS_PROXY"
