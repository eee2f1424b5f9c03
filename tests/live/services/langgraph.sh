# shellcheck shell=bash
need_python langgraph langgraph==1.3.6 openinference-instrumentation-langchain==0.1.90 opentelemetry-sdk==1.46.2 \
  opentelemetry-exporter-otlp-proto-grpc==1.46.2 opentelemetry-exporter-otlp-proto-http==1.46.2
export LANGGRAPH_PYTHON=$CACHE/langgraph/bin/python
