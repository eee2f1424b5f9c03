//! A scenario's `history`: chat messages, inline, from a file or from a dataset's cell.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::file::{self, Data, Node, Problem, Source};
use crate::conversation::{Message, PastCall, Role, ToolCall};

/// An earlier message, as chat APIs and datasets write it.
//
// Other keys, such as a fine-tuning `weight`, are passed over.
#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "Message")]
pub struct WrittenMessage {
    /// `system`, `user`, `assistant` or `tool`.
    #[schemars(with = "String")]
    role: WrittenRole,
    /// Text, or a list of text parts.
    #[schemars(with = "Option<Value>")]
    content: Option<serde::de::IgnoredAny>,
    /// The calls that the assistant made. A `tool` message answers each.
    #[serde(default)]
    #[schemars(with = "Vec<Value>")]
    tool_calls: Vec<WrittenCall>,
    /// The call that a `tool` message answers. The default is the first one that has no answer yet.
    tool_call_id: Option<String>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum WrittenRole {
    #[serde(alias = "developer")]
    System,
    #[serde(alias = "human")]
    User,
    #[serde(alias = "ai", alias = "model")]
    Assistant,
    Tool,
}

/// OpenAI nests the name and arguments under `function`, and LangChain does not.
#[derive(Deserialize)]
struct WrittenCall {
    id: Option<String>,
    function: Option<Box<WrittenCall>>,
    name: Option<String>,
    #[serde(alias = "args")]
    arguments: Option<Value>,
}

/// `node` is a list of messages, or the path of a file that holds one.
pub fn read(node: &Node, scenario: &Source) -> Result<Vec<Message>, Problem> {
    let Some(path) = node.text() else {
        return messages(node);
    };
    if path.trim().is_empty() {
        return Ok(Vec::new());
    }
    let source = scenario.beside(path);
    if !source.path.is_file() {
        return Err(node.problem(format!(
            "expected a list of messages, or a file that holds one; there is no file `{path}`"
        )));
    }
    let from_file = tree_of(&source).and_then(|tree| messages(&tree).map_err(|problem| source.error(problem)));
    from_file.map_err(|error| node.problem(format!("{error:#}")))
}

fn tree_of(source: &Source) -> anyhow::Result<Node> {
    if source.extension() != "jsonl" {
        return source.tree();
    }
    let mut items = Vec::new();
    for (text, line) in source.text()?.lines().zip(1..) {
        if !text.trim().is_empty() {
            let message = serde_json::from_str(text).map_err(|_| source.error_on(line, "not valid JSON"))?;
            items.push(Node::from_json(message, file::Place::whole_line(line)));
        }
    }
    Ok(Node {
        place: file::Place::whole_line(1),
        data: Data::List(items),
    })
}

fn messages(node: &Node) -> Result<Vec<Message>, Problem> {
    let mut history = History::default();
    for item in node.near("messages").items() {
        let written: WrittenMessage = item.parse()?;
        let content = match &written.content {
            Some(_) => text_of(item.near("content"))?,
            None if written.tool_calls.is_empty() => return Err(item.problem("`content` is missing")),
            None => String::new(),
        };
        let role = match written.role {
            WrittenRole::System => Role::System,
            WrittenRole::User => Role::User,
            WrittenRole::Assistant => Role::Assistant,
            WrittenRole::Tool => {
                let result = serde_json::from_str(&content).unwrap_or(Value::String(content));
                history.answer(item, written.tool_call_id.as_deref(), result)?;
                continue;
            }
        };
        history.say(item, Message::new(role, content))?;
        for call in written.tool_calls {
            let id = call.id.clone();
            let call = match call.function {
                Some(function) => *function,
                None => call,
            };
            let name = call.name.ok_or_else(|| item.problem("a tool call has no `name`"))?;
            let args = match call.arguments {
                Some(Value::String(text)) => ToolCall::parse_args(&text),
                Some(args) => args,
                None => ToolCall::parse_args(""),
            };
            history.call(item, id, name, args)?;
        }
    }
    history.finish(node)
}

fn text_of(content: &Node) -> Result<String, Problem> {
    let mut texts = Vec::new();
    for part in content.items() {
        let text = part.near("text").text();
        texts.push(text.ok_or_else(|| part.problem("an earlier message can hold only text"))?);
    }
    Ok(texts.join("\n"))
}

/// Gathers messages, and pairs each call with its result. Each method takes the node to blame.
#[derive(Default)]
pub struct History {
    messages: Vec<Message>,
    /// The last message's calls that have no result yet, by position.
    unanswered: Vec<usize>,
}

impl History {
    pub fn say(&mut self, node: &Node, message: Message) -> Result<(), Problem> {
        self.ensure_answered(node)?;
        self.messages.push(message);
        Ok(())
    }

    /// Adds a call to the last message.
    pub fn call(&mut self, node: &Node, id: Option<String>, name: String, args: Value) -> Result<(), Problem> {
        let number = self.messages.len();
        let Some(message) = self.messages.last_mut().filter(|last| last.role == Role::Assistant) else {
            return Err(node.problem("only the assistant makes tool calls"));
        };
        self.unanswered.push(message.calls.len());
        message.calls.push(PastCall {
            id: id.unwrap_or_else(|| format!("call_{number}_{}", message.calls.len() + 1)),
            name,
            args,
            result: Value::Null,
        });
        Ok(())
    }

    /// Gives `result` to the call with this id, or to the first that has none.
    pub fn answer(&mut self, node: &Node, id: Option<&str>, result: Value) -> Result<(), Problem> {
        let calls = self
            .messages
            .last_mut()
            .map(|last| last.calls.as_mut_slice())
            .unwrap_or_default();
        let is_meant = |at: &usize| id.is_none_or(|id| calls[*at].id == id);
        let Some(waiting) = self.unanswered.iter().position(is_meant) else {
            return Err(node.problem("this tool result answers no call of the message before it"));
        };
        calls[self.unanswered.remove(waiting)].result = result;
        Ok(())
    }

    pub fn finish(self, node: &Node) -> Result<Vec<Message>, Problem> {
        self.ensure_answered(node)?;
        Ok(self.messages)
    }

    fn ensure_answered(&self, node: &Node) -> Result<(), Problem> {
        if self.unanswered.is_empty() {
            return Ok(());
        }
        Err(node.problem("an earlier tool call has no result; each needs one, right after the message that made it"))
    }
}

/// Takes the last user message off `history`, and drops the recorded reply to it.
pub fn take_last_question(history: &mut Vec<Message>) -> Option<String> {
    let last = history.iter().rposition(|message| message.role == Role::User)?;
    history.drain(last..).next().map(|message| message.content)
}
