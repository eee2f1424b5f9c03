//! Answers an agent's MCP requests: from the scenario, from the suite's mock, or from the real server.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rmcp::model::{
    self, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, GetPromptRequestParams,
    GetPromptResponse, Implementation, ListPromptsResult, ListResourceTemplatesResult, ListResourcesResult,
    ListToolsResult, PaginatedRequestParams, ReadResourceRequestParams, ReadResourceResponse, ServerCapabilities,
    ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, Peer, RoleClient, RoleServer, ServerHandler, ServiceError};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::ledger::Ledger;
use super::settings::ServerName;
use crate::agent::reply::root_cause;
use crate::agent::tools::{self, Outcome, Tool};
use crate::conversation::{Fault, FaultKind};

/// A mock answers so fast that calls which were sent together might not overlap, and would seem to be in order.
const WAIT_FOR_SIBLINGS: Duration = Duration::from_millis(25);

type Context = RequestContext<RoleServer>;
type Page = Option<PaginatedRequestParams>;

pub struct Handler {
    name: ServerName,
    mocks: Vec<Tool>,
    links: Mutex<Links>,
    /// The agent has asked for the tools or called one, and so does use this address.
    pub is_in_use: AtomicBool,
    /// Calls that the real server was sent and has not answered.
    pub unanswered: AtomicUsize,
}

#[derive(Default)]
struct Links {
    /// `None` between attempts.
    ledger: Option<Arc<Ledger>>,
    real: Option<Peer<RoleClient>>,
}

impl Handler {
    pub fn new(name: ServerName, mocks: Vec<Tool>) -> Arc<Self> {
        Arc::new(Self {
            name,
            mocks,
            links: Mutex::default(),
            is_in_use: false.into(),
            unanswered: 0.into(),
        })
    }

    fn links(&self) -> MutexGuard<'_, Links> {
        self.links.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn record_in(&self, ledger: Option<Arc<Ledger>>) {
        self.links().ledger = ledger;
    }

    pub fn forward_to(&self, real: Option<Peer<RoleClient>>) {
        self.links().real = real;
        self.unanswered.store(0, Ordering::Relaxed);
    }

    fn real(&self) -> Result<Peer<RoleClient>, ErrorData> {
        let real = self.links().real.clone();
        real.ok_or_else(|| ErrorData::new(model::ErrorCode::METHOD_NOT_FOUND, "this server has only tools", None))
    }

    /// An error that the real server gave is the agent's to cope with. A server that gave none is not.
    fn relay(&self, error: ServiceError) -> ErrorData {
        if let ServiceError::McpError(error) = error {
            return error;
        }
        if let Some(ledger) = &self.links().ledger {
            let fault = Fault::new(FaultKind::Unreachable, "the real server did not answer");
            ledger.note_fault(fault.with_detail(root_cause(&error)).of(&self.name.key()));
        }
        ErrorData::internal_error("the server did not answer", None)
    }

    async fn serve_call(
        &self,
        ledger: &Arc<Ledger>,
        params: CallToolRequestParams,
    ) -> Result<CallToolResult, ErrorData> {
        let args = Value::Object(params.arguments.clone().unwrap_or_default());
        let (entry, cue) = ledger.enter(&params.name, args, tools::find(&self.mocks, &params.name));
        if let Some(delay) = cue.delay {
            sleep(delay).await;
        } else if ledger.order_matters {
            sleep(WAIT_FOR_SIBLINGS).await;
        }
        let answer = match (cue.outcome, self.real()) {
            (Outcome::Returns(value), _) => {
                entry.returned(value.clone());
                return Ok(result_of(value));
            }
            (Outcome::Fails(error), _) => Ok(CallToolResult::error(vec![ContentBlock::text(error)])),
            (Outcome::Unscripted, Ok(real)) => self.forward(&real, params).await,
            (Outcome::Unscripted, Err(_)) => {
                ledger.note_fault(tools::unanswered(&entry.call()).of(&self.name.key()));
                return Err(ErrorData::invalid_params("the test has no result for this call", None));
            }
        };
        entry.returned(match &answer {
            Ok(result) => as_evidence(result),
            Err(error) => json!({"error": error.message}),
        });
        answer
    }

    async fn forward(
        &self,
        real: &Peer<RoleClient>,
        mut params: CallToolRequestParams,
    ) -> Result<CallToolResult, ErrorData> {
        // What it holds describes the agent's own connection.
        params.meta = None;
        self.unanswered.fetch_add(1, Ordering::Relaxed);
        let answer = real.call_tool(params).await;
        self.unanswered.fetch_sub(1, Ordering::Relaxed);
        answer.map_err(|error| self.relay(error))
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let mut capabilities = ServerCapabilities::default();
        capabilities.tools = Some(Default::default());
        let identity = Implementation::new(self.name.to_string(), env!("CARGO_PKG_VERSION"));
        let mut info = ServerConfig::new(capabilities).with_server_info(identity);
        if let Some(real) = self.real().ok().and_then(|real| real.peer_info()) {
            info.instructions = real.instructions.clone();
            info.capabilities.prompts = real.capabilities.prompts.as_ref().map(|_| Default::default());
            info.capabilities.resources = real.capabilities.resources.as_ref().map(|_| Default::default());
        }
        info
    }

    async fn list_tools(&self, _: Page, _: Context) -> Result<ListToolsResult, ErrorData> {
        self.is_in_use.store(true, Ordering::Relaxed);
        let tools = match self.real() {
            Ok(real) => real.list_all_tools().await.map_err(|error| self.relay(error))?,
            Err(_) => self.mocks.iter().map(declaration).collect(),
        };
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn call_tool(&self, params: CallToolRequestParams, context: Context) -> Result<CallToolResponse, ErrorData> {
        self.is_in_use.store(true, Ordering::Relaxed);
        let ledger = self.links().ledger.clone();
        let Some(ledger) = ledger else {
            return Err(ErrorData::internal_error("no sample is under way", None));
        };
        tokio::select! {
            biased;
            () = ledger.closed() => Err(ErrorData::internal_error("the sample has ended", None)),
            answer = self.serve_call(&ledger, params) => answer.map(Into::into),
            () = context.ct.cancelled() => Err(ErrorData::internal_error("the call was cancelled", None)),
        }
    }

    async fn list_prompts(&self, _: Page, _: Context) -> Result<ListPromptsResult, ErrorData> {
        let prompts = self.real()?.list_all_prompts().await;
        prompts
            .map(ListPromptsResult::with_all_items)
            .map_err(|error| self.relay(error))
    }

    async fn get_prompt(&self, mut params: GetPromptRequestParams, _: Context) -> Result<GetPromptResponse, ErrorData> {
        params.meta = None;
        self.real()?
            .get_prompt_once(params)
            .await
            .map_err(|error| self.relay(error))
    }

    async fn list_resources(&self, _: Page, _: Context) -> Result<ListResourcesResult, ErrorData> {
        let resources = self.real()?.list_all_resources().await;
        resources
            .map(ListResourcesResult::with_all_items)
            .map_err(|error| self.relay(error))
    }

    async fn list_resource_templates(&self, _: Page, _: Context) -> Result<ListResourceTemplatesResult, ErrorData> {
        let templates = self.real()?.list_all_resource_templates().await;
        templates
            .map(ListResourceTemplatesResult::with_all_items)
            .map_err(|error| self.relay(error))
    }

    async fn read_resource(
        &self,
        mut params: ReadResourceRequestParams,
        _: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        params.meta = None;
        self.real()?
            .read_resource_once(params)
            .await
            .map_err(|error| self.relay(error))
    }
}

fn declaration(tool: &Tool) -> model::Tool {
    let schema = tool.parameters().as_object().cloned().unwrap_or_default();
    model::Tool::new(tool.name.to_string(), tool.description.clone(), schema)
}

fn result_of(value: Value) -> CallToolResult {
    match value {
        Value::Object(_) => CallToolResult::structured(value),
        Value::String(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
        other => CallToolResult::success(vec![ContentBlock::text(other.to_string())]),
    }
}

/// A result as checks see it: the value that the tool returned, without MCP's wrapping.
fn as_evidence(result: &CallToolResult) -> Value {
    let read = |block: &ContentBlock| match block.as_text() {
        Some(text) => serde_json::from_str(&text.text).unwrap_or_else(|_| text.text.clone().into()),
        None => json!({"type": json!(block)["type"]}),
    };
    let value = match (result.content.as_slice(), &result.structured_content) {
        // Python's server wraps whatever is not an object so, and splits a list into blocks.
        (_, Some(Value::Object(map))) if map.len() == 1 && map.contains_key("result") => map["result"].clone(),
        (_, Some(structured)) => structured.clone(),
        ([block], None) => read(block),
        (blocks, None) => blocks.iter().map(read).collect(),
    };
    if result.is_error == Some(true) {
        json!({"error": value})
    } else {
        value
    }
}
