//! An HTTP/1.1 server on loopback that can also misbehave.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    /// By lower-case name.
    pub headers: HashMap<String, String>,
    pub body: Vec<u8>,
    /// How many requests came before this one.
    pub number: usize,
    pub at: Instant,
}

impl Request {
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// The last user message of a chat completion request.
    pub fn message(&self) -> String {
        let body = self.json();
        let last = body["messages"]
            .as_array()
            .into_iter()
            .flatten()
            .rfind(|message| message["role"] == "user");
        last.and_then(|message| message["content"].as_str())
            .unwrap_or_default()
            .into()
    }

    /// Whether a chat completion request ends with a tool's result.
    pub fn follows_tool(&self) -> bool {
        self.json()["messages"]
            .as_array()
            .and_then(|messages| messages.last())
            .is_some_and(|last| last["role"] == "tool")
    }
}

pub enum Reply {
    Whole {
        status: u16,
        headers: Vec<(String, String)>,
        body: Vec<u8>,
    },
    /// Closes the connection without a word.
    HangUp,
    /// Says nothing until the client leaves.
    Stall,
    /// Promises more of a body than it sends.
    Cut(String),
    /// An event stream that repeats this for ever.
    Endless(String),
}

impl Reply {
    pub fn with(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self::Whole {
            status,
            headers: vec![("content-type".into(), content_type.into())],
            body: body.into(),
        }
    }

    pub fn status(status: u16) -> Self {
        Self::with(status, "text/plain", "")
    }

    pub fn json(body: Value) -> Self {
        Self::with(200, "application/json", body.to_string())
    }

    pub fn events(events: &[Value]) -> Self {
        Self::with(
            200,
            "text/event-stream",
            events
                .iter()
                .map(|event| format!("data: {event}\n\n"))
                .collect::<String>(),
        )
    }

    /// A chat completion of 10 tokens in and 5 out.
    pub fn completion(message: Value) -> Self {
        let usage = json!({"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15});
        Self::json(json!({"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}))
    }

    pub fn answer(text: &str) -> Self {
        Self::completion(json!({"role": "assistant", "content": text}))
    }

    pub fn calls(calls: &[(&str, Value)]) -> Self {
        let call = |((name, args), id): (&(&str, Value), u32)| json!({"id": format!("call-{id}"), "type": "function", "function": {"name": name, "arguments": args.to_string()}});
        Self::completion(
            json!({"role": "assistant", "content": null, "tool_calls": calls.iter().zip(1..).map(call).collect::<Value>()}),
        )
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        if let Self::Whole { headers, .. } = &mut self {
            headers.push((name.into(), value.into()));
        }
        self
    }

    pub fn after(self, milliseconds: u64) -> Self {
        thread::sleep(Duration::from_millis(milliseconds));
        self
    }
}

pub struct Mock {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Mock {
    pub fn start(reply: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::start_on(0, reply)
    }

    pub fn start_on(port: u16, reply: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind(("127.0.0.1", port)).unwrap();
        let mock = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            requests: Arc::default(),
        };
        let (reply, requests) = (Arc::new(reply), mock.requests.clone());
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (reply, requests) = (reply.clone(), requests.clone());
                thread::spawn(move || serve(stream, &*reply, &requests));
            }
        });
        mock
    }

    /// A chat endpoint that answers with the user's message.
    pub fn echo() -> Self {
        Self::start(|request| Reply::answer(&request.message()))
    }

    /// The suite setting that makes this an `openai` agent.
    pub fn agent(&self) -> String {
        format!("agent: {{type: openai, url: '{}', model: m}}", self.url)
    }

    /// The same for an agent that is offered a tool, so that its calls are visible.
    pub fn agent_with_tools(&self) -> String {
        let tools = "[{type: function, function: {name: any}}]";
        format!(
            "agent: {{type: openai, url: '{}', model: m, params: {{tools: {tools}}}}}",
            self.url
        )
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    pub fn count(&self) -> usize {
        self.requests.lock().unwrap().len()
    }
}

fn serve(mut stream: TcpStream, reply: &dyn Fn(&Request) -> Reply, requests: &Mutex<Vec<Request>>) -> Option<()> {
    let mut reader = BufReader::new(stream.try_clone().ok()?);
    loop {
        let mut request = read_request(&mut reader)?;
        {
            let mut requests = requests.lock().unwrap();
            request.number = requests.len();
            requests.push(request.clone());
        }
        match reply(&request) {
            Reply::Whole { status, headers, body } => {
                let headers: String = headers
                    .iter()
                    .map(|(name, value)| format!("{name}: {value}\r\n"))
                    .collect();
                let head = format!("HTTP/1.1 {status} X\r\n{headers}content-length: {}\r\n\r\n", body.len());
                stream.write_all(&[head.as_bytes(), &body].concat()).ok()?;
            }
            Reply::HangUp => return None,
            Reply::Stall => return reader.read_to_end(&mut Vec::new()).ok().map(drop),
            Reply::Cut(body) => {
                return write!(
                    stream,
                    "HTTP/1.1 200 X\r\ncontent-length: {}\r\n\r\n{body}",
                    body.len() + 9
                )
                .ok();
            }
            Reply::Endless(text) => {
                stream
                    .write_all(b"HTTP/1.1 200 X\r\ncontent-type: text/event-stream\r\n\r\n")
                    .ok()?;
                let block = text.repeat(1000);
                loop {
                    stream.write_all(block.as_bytes()).ok()?;
                }
            }
        }
    }
}

fn read_request(reader: &mut impl BufRead) -> Option<Request> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        reader.read_until(b'\n', &mut head).ok().filter(|length| *length > 0)?;
    }
    let mut slots = [httparse::EMPTY_HEADER; 64];
    let mut parsed = httparse::Request::new(&mut slots);
    parsed.parse(&head).ok()?;
    let headers: HashMap<String, String> = parsed
        .headers
        .iter()
        .map(|header| (header.name.to_lowercase(), String::from_utf8_lossy(header.value).into()))
        .collect();
    let mut body = vec![
        0;
        headers
            .get("content-length")
            .map_or(0, |length| length.parse().unwrap())
    ];
    reader.read_exact(&mut body).ok()?;
    Some(Request {
        method: parsed.method?.into(),
        path: parsed.path?.into(),
        headers,
        body,
        number: 0,
        at: Instant::now(),
    })
}
