//! Receivers that keep what they are sent, over either protocol.

use std::collections::{BTreeMap, HashMap};
use std::io::Read;
use std::sync::{Arc, Mutex};

use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use opentelemetry_proto::tonic::collector::metrics::v1::metrics_service_server::{
    MetricsService, MetricsServiceServer,
};
use opentelemetry_proto::tonic::collector::metrics::v1::{
    ExportMetricsPartialSuccess, ExportMetricsServiceRequest, ExportMetricsServiceResponse,
};
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{TraceService, TraceServiceServer};
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTracePartialSuccess, ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use opentelemetry_proto::tonic::common::v1::{KeyValue, any_value};
use opentelemetry_proto::tonic::metrics::v1::{metric, number_data_point};
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use tonic::codec::CompressionEncoding::Gzip;
use tonic::codegen::Service;

use crate::support::{Mock, Reply};

#[derive(Clone)]
pub struct Delivery {
    pub is_traces: bool,
    pub headers: HashMap<String, String>,
    /// Without compression.
    pub message: Vec<u8>,
}

#[derive(Debug, PartialEq)]
pub struct Point {
    pub name: String,
    pub unit: String,
    pub attributes: BTreeMap<String, String>,
    pub value: f64,
}

/// From the number of earlier requests to the number of items to reject.
type Answer = fn(usize) -> tonic::Result<i64>;

pub struct Collector {
    pub url: String,
    pub protocol: &'static str,
    deliveries: Arc<Mutex<Vec<Delivery>>>,
}

impl Collector {
    pub fn both() -> [Self; 2] {
        [Self::http(), Self::grpc(|_| Ok(0))]
    }

    pub fn http() -> Self {
        let deliveries: Arc<Mutex<Vec<Delivery>>> = Arc::default();
        let kept = deliveries.clone();
        let mock = Mock::start(move |request| {
            let mut message = Vec::new();
            match request.headers.contains_key("content-encoding") {
                true => drop(
                    flate2::read::GzDecoder::new(&*request.body)
                        .read_to_end(&mut message)
                        .unwrap(),
                ),
                false => message.clone_from(&request.body),
            }
            let is_traces = request.path.ends_with("/v1/traces");
            kept.lock().unwrap().push(Delivery {
                is_traces,
                headers: request.headers.clone(),
                message,
            });
            accepted()
        });
        Self {
            url: mock.url,
            protocol: "http/protobuf",
            deliveries,
        }
    }

    /// Tonic's server, with its default limit of 4 MiB.
    pub fn grpc(answer: Answer) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = Grpc {
            answer,
            deliveries: Arc::default(),
        };
        let deliveries = server.deliveries.clone();
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        std::thread::spawn(move || runtime.block_on(server.serve(listener)));
        Self {
            url,
            protocol: "grpc",
            deliveries,
        }
    }

    pub fn variables(&self) -> Vec<(&str, &str)> {
        vec![("_ENDPOINT", &self.url), ("_PROTOCOL", self.protocol)]
    }

    pub fn deliveries(&self) -> Vec<Delivery> {
        self.deliveries.lock().unwrap().clone()
    }

    pub fn holds(&self, text: &str) -> bool {
        self.deliveries()
            .iter()
            .any(|delivery| String::from_utf8_lossy(&delivery.message).contains(text))
    }

    fn decoded<T: Message + Default>(&self, is_traces: bool) -> impl Iterator<Item = T> {
        let wanted = self
            .deliveries()
            .into_iter()
            .filter(move |delivery| delivery.is_traces == is_traces);
        wanted.map(|delivery| T::decode(&*delivery.message).unwrap())
    }

    pub fn spans(&self) -> Vec<Span> {
        let resources = self
            .decoded::<ExportTraceServiceRequest>(true)
            .flat_map(|request| request.resource_spans);
        resources
            .flat_map(|resource| resource.scope_spans)
            .flat_map(|scope| scope.spans)
            .collect()
    }

    pub fn points(&self) -> Vec<Point> {
        let resources = self
            .decoded::<ExportMetricsServiceRequest>(false)
            .flat_map(|request| request.resource_metrics);
        let mut points = Vec::new();
        for metric in resources
            .flat_map(|resource| resource.scope_metrics)
            .flat_map(|scope| scope.metrics)
        {
            let Some(metric::Data::Gauge(gauge)) = metric.data else {
                panic!("{} is not a gauge", metric.name)
            };
            for point in gauge.data_points {
                let Some(number_data_point::Value::AsDouble(value)) = point.value else {
                    panic!("{point:?}")
                };
                let (name, unit) = (metric.name.clone(), metric.unit.clone());
                points.push(Point {
                    name,
                    unit,
                    attributes: attributes(&point.attributes),
                    value,
                });
            }
        }
        points
    }

    /// Of spans, and of gauges.
    pub fn resources(&self) -> [BTreeMap<String, String>; 2] {
        let mut traces = self.decoded::<ExportTraceServiceRequest>(true).next().unwrap();
        let mut metrics = self.decoded::<ExportMetricsServiceRequest>(false).next().unwrap();
        [
            traces.resource_spans.remove(0).resource,
            metrics.resource_metrics.remove(0).resource,
        ]
        .map(|resource| attributes(&resource.unwrap().attributes))
    }
}

pub fn accepted() -> Reply {
    Reply::with(200, "application/x-protobuf", "")
}

pub fn attributes(pairs: &[KeyValue]) -> BTreeMap<String, String> {
    let text = |pair: &KeyValue| match pair.value.clone().unwrap().value.unwrap() {
        any_value::Value::StringValue(text) => text,
        any_value::Value::IntValue(number) => number.to_string(),
        any_value::Value::DoubleValue(number) => format!("{number:?}"),
        any_value::Value::BoolValue(flag) => flag.to_string(),
        other => panic!("{other:?}"),
    };
    pairs.iter().map(|pair| (pair.key.clone(), text(pair))).collect()
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[derive(Clone)]
struct Grpc {
    answer: Answer,
    deliveries: Arc<Mutex<Vec<Delivery>>>,
}

impl Grpc {
    async fn serve(self, listener: std::net::TcpListener) {
        let listener = tokio::net::TcpListener::from_std(listener).unwrap();
        let mut traces = TraceServiceServer::new(self.clone()).accept_compressed(Gzip);
        traces = traces.send_compressed(Gzip);
        let metrics = MetricsServiceServer::new(self).accept_compressed(Gzip);
        let route = service_fn(
            move |request: http::Request<_>| match request.uri().path().contains("Trace") {
                true => traces.clone().call(request),
                false => metrics.clone().call(request),
            },
        );
        while let Ok((stream, _)) = listener.accept().await {
            let server = hyper::server::conn::http2::Builder::new(TokioExecutor::new());
            tokio::spawn(server.serve_connection(TokioIo::new(stream), route.clone()));
        }
    }

    fn take(&self, is_traces: bool, request: tonic::Request<impl Message>) -> tonic::Result<(i64, String)> {
        let headers = request.metadata().clone().into_headers();
        let headers = headers
            .iter()
            .map(|(name, value)| (name.to_string(), value.to_str().unwrap().into()))
            .collect();
        let mut deliveries = self.deliveries.lock().unwrap();
        deliveries.push(Delivery {
            is_traces,
            headers,
            message: request.get_ref().encode_to_vec(),
        });
        let rejected = (self.answer)(deliveries.len() - 1)?;
        Ok((rejected, if rejected > 0 { "too old" } else { "" }.into()))
    }
}

#[tonic::async_trait]
impl TraceService for Grpc {
    async fn export(
        &self,
        request: tonic::Request<ExportTraceServiceRequest>,
    ) -> tonic::Result<tonic::Response<ExportTraceServiceResponse>> {
        let (rejected_spans, error_message) = self.take(true, request)?;
        let partial_success = Some(ExportTracePartialSuccess {
            rejected_spans,
            error_message,
        });
        Ok(ExportTraceServiceResponse { partial_success }.into())
    }
}

#[tonic::async_trait]
impl MetricsService for Grpc {
    async fn export(
        &self,
        request: tonic::Request<ExportMetricsServiceRequest>,
    ) -> tonic::Result<tonic::Response<ExportMetricsServiceResponse>> {
        let (rejected_data_points, error_message) = self.take(false, request)?;
        let partial_success = Some(ExportMetricsPartialSuccess {
            rejected_data_points,
            error_message,
        });
        Ok(ExportMetricsServiceResponse { partial_success }.into())
    }
}
