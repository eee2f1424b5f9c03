//! Fills environment variables into a suite. It works on parsed values, so a variable can never become syntax.

use serde_json::Value;

use super::file::{Data, Leaf, Node, Problem};
use crate::{environment, privacy};

/// Whether a credential's variable must be set.
#[derive(Clone, Copy, PartialEq)]
pub enum Credentials {
    Required,
    /// Nothing will be contacted, so an unset one is only noted.
    Optional,
}

pub struct Filled {
    pub tree: Node,
    /// The name and value of each variable that was filled in.
    pub variables: Vec<(String, String)>,
    pub unset_credentials: Vec<Problem>,
}

/// Replaces `${VAR}` and `${VAR:-default}`. `$${` stands for a plain `${`.
pub fn fill(written: &Node, credentials: Credentials) -> Result<Filled, Problem> {
    let mut filler = Filler {
        credentials,
        variables: Vec::new(),
        unset_credentials: Vec::new(),
    };
    let tree = written.map_scalars(|leaf| {
        if !leaf.text.contains("${") {
            return Ok(None);
        }
        let text = filler.text(&leaf).map_err(|problem| problem.under(leaf.key()))?;
        let quoted = matches!(leaf.node.data, Data::Scalar { quoted: true, .. });
        let typed = if quoted { None } else { number_or_boolean(&text) };
        Ok(Some(Data::Scalar { text, typed, quoted }))
    })?;
    Ok(Filled {
        tree,
        variables: filler.variables,
        unset_credentials: filler.unset_credentials,
    })
}

/// Whether `text` has something that would be a variable in a suite.
pub fn occur_in(text: &str) -> bool {
    text.split("${").skip(1).any(|rest| {
        let name = rest
            .split_once('}')
            .map_or("", |(inside, _)| name_and_default(inside).0);
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    })
}

fn name_and_default(inside: &str) -> (&str, Option<&str>) {
    match inside.split_once(":-") {
        Some((name, default)) => (name.trim(), Some(default)),
        None => (inside.trim(), None),
    }
}

fn number_or_boolean(text: &str) -> Option<Value> {
    serde_json::from_str(text)
        .ok()
        .filter(|value: &Value| value.is_number() || value.is_boolean())
}

struct Filler {
    credentials: Credentials,
    variables: Vec<(String, String)>,
    unset_credentials: Vec<Problem>,
}

impl Filler {
    fn text(&mut self, leaf: &Leaf) -> Result<String, Problem> {
        let mut filled = String::new();
        let mut rest = leaf.text;
        while let Some((before, after)) = rest.split_once("${") {
            filled.push_str(before);
            if before.ends_with('$') {
                filled.push('{');
                rest = after;
                continue;
            }
            let Some((inside, after)) = after.split_once('}') else {
                return Err(leaf
                    .node
                    .problem("`${` is never closed; write `$${` for the plain text"));
            };
            filled.push_str(&self.value(inside, leaf)?);
            rest = after;
        }
        Ok(filled + rest)
    }

    fn value(&mut self, inside: &str, leaf: &Leaf) -> Result<String, Problem> {
        let (name, default) = name_and_default(inside);
        if let Some(value) = environment::variable(name).or(default.map(str::to_owned)) {
            privacy::remember_if_credential(name, &value);
            self.variables.push((name.into(), value.clone()));
            return Ok(value);
        }
        let is_credential = privacy::is_credential(name) || privacy::is_credential(leaf.key());
        if is_credential && self.credentials == Credentials::Optional {
            let note = format!("the environment variable {name} is not set; a run will need it");
            self.unset_credentials.push(leaf.node.problem(note));
            return Ok("unset".into());
        }
        Err(leaf
            .node
            .problem(format!("the environment variable {name} is not set, or is empty")))
    }
}
