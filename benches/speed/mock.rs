//! An agent in every protocol, and a collector. The first part of the path chooses how it behaves.

use std::convert::Infallible;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use serde_json::json;

pub struct Mock {
    pub url: String,
    process: Child,
}

impl Mock {
    pub fn start() -> Self {
        let mut process = Command::new(std::env::current_exe().unwrap())
            .arg("serve")
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let url = BufReader::new(process.stdout.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();
        Self { url, process }
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

pub fn serve() {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap()
        .block_on(async {
            let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
            println!("http://{}", listener.local_addr().unwrap());
            while let Ok((stream, _)) = listener.accept().await {
                stream.set_nodelay(true).unwrap();
                tokio::spawn(
                    hyper::server::conn::http1::Builder::new()
                        .serve_connection(TokioIo::new(stream), hyper::service::service_fn(reply)),
                );
            }
        });
}

/// The number in the request's last question.
fn number_in(body: &[u8]) -> usize {
    let text = std::str::from_utf8(body).unwrap_or_default();
    text.rsplit_once("number ")
        .and_then(|(_, rest)| rest.split('.').next()?.parse().ok())
        .unwrap_or_default()
}

async fn reply(request: Request<Incoming>) -> Result<Response<Full<Bytes>>, Infallible> {
    let path = request.uri().path().to_owned();
    let number = number_in(&request.into_body().collect().await.unwrap().to_bytes());
    let mut text = format!("Here is the answer to question number {number}.");
    match path.split('/').nth(1).unwrap_or_default() {
        "steady" => tokio::time::sleep(Duration::from_millis(200)).await,
        "uneven" => tokio::time::sleep(Duration::from_millis(if number % 20 == 19 { 2000 } else { 100 })).await,
        "long" => text += &" And so on.".repeat(95_000),
        _ => {}
    }
    let usage = || json!({"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15});
    let update = |state: &str, more: serde_json::Value| json!({"result": {"statusUpdate": {"taskId": "t", "contextId": "c", "status": {"state": state, "message": more}}}});
    let (content_type, body) = match path.rsplit('/').next().unwrap_or_default() {
        "completions" => ("application/json", format!(r#"{{"id":"c","object":"chat.completion","model":"m","choices":[{{"index":0,"message":{{"role":"assistant","content":"{text}"}},"finish_reason":"stop"}}],"usage":{{"prompt_tokens":10,"completion_tokens":5,"total_tokens":15}}}}"#)),
        "responses" => ("application/json", json!({"output": [{"type": "message", "content": [{"text": text}]}], "usage": {"input_tokens": 10, "output_tokens": 5}}).to_string()),
        "run_sse" => ("text/event-stream", format!("data: {}\n\n", json!({"author": "a", "content": {"parts": [{"text": text}]}, "usageMetadata": usage()}))),
        "agent-card.json" => ("application/json", json!({"url": "/instant/rpc", "capabilities": {"streaming": true}}).to_string()),
        "rpc" => {
            let frames = [update("working", json!(null)), update("working", json!({"messageId": "m", "role": "agent", "parts": [{"text": text}]})), update("completed", json!(null))];
            ("text/event-stream", frames.map(|frame| format!("data: {frame}\n\n")).concat())
        }
        "traces" | "metrics" => ("application/x-protobuf", String::new()),
        _ => ("application/json", json!({"id": "s", "answer": text}).to_string()),
    };
    Ok(Response::builder()
        .header("content-type", content_type)
        .body(body.into())
        .unwrap())
}

/// The `command` agent.
pub fn converse() {
    for line in std::io::stdin().lines() {
        println!(
            "{}",
            json!({"answer": format!("Here is the answer to question number {}.", number_in(line.unwrap().as_bytes()))})
        );
    }
}
