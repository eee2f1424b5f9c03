//! The tree of a file's values.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::problem::{Place, Problem, may_quote};
use crate::setting::is_name;

#[derive(Clone, Debug)]
pub struct Node {
    /// The value of a key begins at the key.
    pub place: Place,
    pub data: Data,
}

#[derive(Clone, Debug)]
pub enum Data {
    /// `typed` is the null, boolean or number that the text stands for, if any.
    Scalar {
        text: String,
        typed: Option<Value>,
        quoted: bool,
    },
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

/// A scalar on a walk through the tree, with the keys above it, outermost first.
pub struct Leaf<'tree, 'walk> {
    pub node: &'tree Node,
    pub text: &'tree str,
    pub keys: &'walk [&'tree str],
}

impl<'tree> Leaf<'tree, '_> {
    /// The innermost key.
    pub fn key(&self) -> &'tree str {
        self.keys.last().copied().unwrap_or_default()
    }
}

impl Node {
    pub fn from_json(value: Value, place: Place) -> Self {
        let data = match value {
            Value::String(text) => Data::Scalar {
                text,
                typed: None,
                quoted: true,
            },
            Value::Array(items) => Data::List(items.into_iter().map(|item| Self::from_json(item, place)).collect()),
            Value::Object(map) => Data::Map(
                map.into_iter()
                    .map(|(key, item)| (key, Self::from_json(item, place)))
                    .collect(),
            ),
            typed => Data::Scalar {
                text: typed.to_string(),
                typed: Some(typed),
                quoted: false,
            },
        };
        Self { place, data }
    }

    /// Other data in this node's place.
    pub fn with(&self, data: Data) -> Self {
        Self {
            place: self.place,
            data,
        }
    }

    pub fn line(&self) -> u32 {
        self.place.line
    }

    pub fn is_null(&self) -> bool {
        matches!(&self.data, Data::Scalar { typed, .. } if *typed == Some(Value::Null))
    }

    pub fn is_list(&self) -> bool {
        matches!(self.data, Data::List(_))
    }

    pub fn is_map(&self) -> bool {
        matches!(self.data, Data::Map(_))
    }

    pub fn text(&self) -> Option<&str> {
        match &self.data {
            Data::Scalar { text, .. } if !self.is_null() => Some(text),
            _ => None,
        }
    }

    pub fn entries(&self) -> &[(String, Self)] {
        match &self.data {
            Data::Map(entries) => entries,
            _ => &[],
        }
    }

    /// A list's items. Any other value is a list of one.
    pub fn items(&self) -> &[Self] {
        match &self.data {
            Data::List(items) => items,
            _ if self.is_null() => &[],
            _ => std::slice::from_ref(self),
        }
    }

    /// The value of `key`, unless it is missing or null.
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entries()
            .iter()
            .find(|(name, value)| name == key && !value.is_null())
            .map(|(_, value)| value)
    }

    /// The items under `key`, if any.
    pub fn list(&self, key: &str) -> &[Self] {
        self.get(key).map(Self::items).unwrap_or_default()
    }

    /// The value of `key`, or else this node, for a message to point at.
    pub fn near(&self, key: &str) -> &Self {
        self.get(key).unwrap_or(self)
    }

    /// This map with only the keys that `keep` accepts.
    pub fn only(&self, keep: impl Fn(&str) -> bool) -> Self {
        let kept = self.entries().iter().filter(|(key, _)| keep(key));
        self.with(Data::Map(kept.cloned().collect()))
    }

    /// This node and all below it, in the order of the file.
    pub fn descendants(&self) -> impl Iterator<Item = &Self> {
        let mut waiting = vec![self];
        std::iter::from_fn(move || {
            let node = waiting.pop()?;
            match &node.data {
                Data::Scalar { .. } => {}
                Data::List(items) => waiting.extend(items.iter().rev()),
                Data::Map(entries) => waiting.extend(entries.iter().rev().map(|(_, value)| value)),
            }
            Some(node)
        })
    }

    /// A copy in which each scalar is what `replace` gives for it, if anything.
    pub fn map_scalars(&self, mut replace: impl FnMut(Leaf) -> Result<Option<Data>, Problem>) -> Result<Self, Problem> {
        self.map_scalars_under(&mut Vec::new(), &mut replace)
    }

    fn map_scalars_under<'a>(
        &'a self,
        keys: &mut Vec<&'a str>,
        replace: &mut impl FnMut(Leaf) -> Result<Option<Data>, Problem>,
    ) -> Result<Self, Problem> {
        let data = match &self.data {
            Data::Scalar { text, .. } => replace(Leaf { node: self, text, keys })?.unwrap_or_else(|| self.data.clone()),
            Data::List(items) => {
                let mapped = items.iter().map(|item| item.map_scalars_under(keys, replace));
                Data::List(mapped.collect::<Result<_, _>>()?)
            }
            Data::Map(entries) => {
                let mut mapped = Vec::with_capacity(entries.len());
                for (key, value) in entries {
                    keys.push(key);
                    mapped.push((key.clone(), value.map_scalars_under(keys, replace)?));
                    keys.pop();
                }
                Data::Map(mapped)
            }
        };
        Ok(self.with(data))
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        T::deserialize(self).map_err(|problem| self.blame(problem))
    }

    /// The value of `key`, if it has one.
    pub fn parse_key<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, Problem> {
        match self.get(key) {
            Some(value) => value.parse().map(Some).map_err(|problem| problem.under(key)),
            None => Ok(None),
        }
    }

    pub fn problem(&self, message: impl ToString) -> Problem {
        self.blame(Problem::new(message))
    }

    /// Places a problem here, unless it has a place. Every type's own message passes through this, so here is
    /// where the values that it quotes are kept from a CI log.
    pub fn blame(&self, mut problem: Problem) -> Problem {
        if problem.place.is_none() && !may_quote() {
            for node in self.descendants() {
                if let Some(text) = node.text() {
                    problem.withhold(text);
                }
                for (key, _) in node.entries().iter().filter(|(key, _)| !is_name(key)) {
                    problem.withhold(key);
                }
            }
        }
        problem.at(self.place)
    }
}
