# shellcheck shell=bash
# The Collector and Prometheus on the configs in grafana/, with Jaeger in Tempo's place, and a second Collector behind TLS.

data=tests/live/telemetry
need_debian prometheus prometheus
need_debian promtool promtool
need_debian docker-compose docker-compose
need_debian openssl openssl
need_debian npm npm
command -v go >/dev/null || need_conda go go-nocgo

if ! collector=$(command -v otelcol-contrib); then
  collector=$CACHE/collector/build/otelcol
  if [ ! -x "$collector" ] || ! cmp -s $data/manifest.yaml "$CACHE/collector/manifest.yaml"; then
    rm -rf "$CACHE/collector"
    install -D -m 644 $data/manifest.yaml "$CACHE/collector/manifest.yaml"
    GOBIN=$CACHE/bin go install go.opentelemetry.io/collector/cmd/builder@v0.165.0
    (cd "$CACHE/collector" && builder --config manifest.yaml)
  fi
fi
if [ ! -x "$CACHE/bin/jaeger" ]; then
  # `go install` refuses a module that has a replace directive.
  jaeger=github.com/jaegertracing/jaeger@v1.75.0
  go -C "$SCRATCH" mod download $jaeger
  go -C "$(go env GOMODCACHE)/$jaeger" build -o "$CACHE/bin/jaeger" ./cmd/jaeger
fi

grafana=$(sed -n 's|.*image: grafana/grafana:||p' grafana/docker-compose.yaml)
export GRAFANA_MODULES=$CACHE/grafana-$grafana/node_modules
if [ ! -d "$GRAFANA_MODULES/@grafana/prometheus" ]; then
  npm install --silent --ignore-scripts --prefix "$CACHE/grafana-$grafana" \
    "@grafana/schema@$grafana" "@grafana/data@$grafana" ts-json-schema-generator@2.4.0 ajv@8.21.0 jsdom@26.1.0
  # One file of the Prometheus data source is used, so its many dependencies are left out.
  tar -xzf "$SCRATCH/$(cd "$SCRATCH" && npm pack --silent @grafana/prometheus@13.1.4)" -C "$SCRATCH"
  mv "$SCRATCH/package" "$GRAFANA_MODULES/@grafana/prometheus"
fi

JAEGER_OTLP=127.0.0.1:$(free_port) JAEGER_GRPC=127.0.0.1:$(free_port) JAEGER_HTTP=127.0.0.1:$(free_port)
export JAEGER_OTLP JAEGER_GRPC JAEGER_HTTP
start_service jaeger jaeger --config $data/jaeger.yaml
wait_for jaeger "http://$JAEGER_HTTP/api/services"

# start_collector NAME ARGUMENT...: exports its addresses as NAME_GRPC, NAME_HTTP and NAME_PAGE
start_collector() {
  local grpc http page
  grpc=127.0.0.1:$(free_port) http=127.0.0.1:$(free_port) page=127.0.0.1:$(free_port)
  export "$1_GRPC=$grpc" "$1_HTTP=$http" "$1_PAGE=$page"
  start_service "$1" "$collector" --config grafana/collector.yaml "${@:2}" \
    --set "receivers.otlp.protocols.grpc.endpoint=$grpc" \
    --set "receivers.otlp.protocols.http.endpoint=$http" \
    --set "exporters.prometheus.endpoint=$page" \
    --set "exporters.otlp_grpc/tempo.endpoint=$JAEGER_OTLP" \
    --set "service.telemetry.metrics.readers=[{pull: {exporter: {prometheus: {host: 127.0.0.1, port: $(free_port)}}}}]"
  wait_for "$1" "http://$page/metrics"
}
start_collector COLLECTOR

# certify NAME ARGUMENT...: a key and certificate for one day
certify() {
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 1 -subj "/CN=$1" \
    -keyout "$SCRATCH/$1.key" -out "$SCRATCH/$1.pem" "${@:2}" 2>"$SCRATCH/openssl.log"
}
certify ca
for name in server client; do
  certify $name -CA "$SCRATCH/ca.pem" -CAkey "$SCRATCH/ca.key" \
    -addext basicConstraints=CA:false -addext subjectAltName=IP:127.0.0.1
done
start_collector TLS_COLLECTOR --config $data/tls.yaml

PROMETHEUS=127.0.0.1:$(free_port)
export PROMETHEUS
sed "s/collector:8889/'$COLLECTOR_PAGE'/" grafana/prometheus.yaml >"$SCRATCH/prometheus.yaml"
start_service prometheus prometheus --config.file "$SCRATCH/prometheus.yaml" \
  --storage.tsdb.path "$SCRATCH/prometheus" --web.listen-address "$PROMETHEUS"
wait_for prometheus "http://$PROMETHEUS/-/ready"
