//! A JSONPath into a reply.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;
use serde_json_path::{JsonPath, PathElement};

/// A JSONPath into the reply, such as `$.output.text`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Path {
    #[schemars(skip)]
    whole: JsonPath,
    #[schemars(skip)]
    segments: Vec<Segment>,
}

#[derive(Clone, Debug)]
struct Segment {
    /// The path as far as this segment's end.
    so_far: JsonPath,
    /// It is a wildcard, a filter or a search at any depth, which may rightly find nothing.
    is_search: bool,
}

impl TryFrom<String> for Path {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let whole = JsonPath::parse(&text)
            .map_err(|error| format!("`{text}` is not a JSONPath such as `$.reply.text`: {error}"))?;
        let mut segments = Vec::new();
        let mut start = 0;
        // Cut at a mark that is inside a segment, the path does not parse.
        for end in text.match_indices(['.', '[']).map(|(at, _)| at).chain([text.len()]) {
            if let Ok(so_far) = JsonPath::parse(&text[..end]) {
                let segment = text[start..end].replace(' ', "");
                let is_search = ["[*", "[?", ".*", ".."].iter().any(|mark| segment.starts_with(mark));
                segments.push(Segment { so_far, is_search });
                start = end;
            }
        }
        Ok(Self { whole, segments })
    }
}

impl Serialize for Path {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.whole.serialize(serializer)
    }
}

/// An entry of a list that a path leads to.
pub struct Entry<'a> {
    pub value: &'a Value,
    /// Where its list is, if that is itself within one of several entries, such as the messages of a thread.
    pub inner_list: Option<Vec<PathElement<'a>>>,
}

impl Path {
    /// What the path finds, without nulls.
    pub fn find<'a>(&self, reply: &'a Value) -> impl Iterator<Item = &'a Value> + use<'a> {
        self.whole.query(reply).into_iter().filter(|value| !value.is_null())
    }

    /// Whether the reply has every key that the path names. If so, finding nothing means that the list is empty.
    pub fn fits(&self, reply: &Value) -> bool {
        let first_empty = self
            .segments
            .iter()
            .find(|segment| segment.so_far.query(reply).is_empty());
        first_empty.is_none_or(|segment| segment.is_search)
    }

    /// What the path finds, with each list taken apart.
    pub fn entries<'a>(&self, reply: &'a Value) -> Vec<Entry<'a>> {
        // An index that the path itself gives, as in `$.results[0].steps`, picks one entry and not several.
        let before_search = self.segments.iter().take_while(|segment| !segment.is_search);
        let fixed_depth = before_search.count().saturating_sub(1);
        let mut entries = Vec::new();
        for found in self.whole.query_located(reply) {
            let place = found.location().iter().skip(fixed_depth).cloned().collect();
            take_apart(found.node(), place, &mut entries);
        }
        entries
    }
}

fn take_apart<'a>(value: &'a Value, place: Vec<PathElement<'a>>, entries: &mut Vec<Entry<'a>>) {
    match value {
        Value::Null => {}
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                take_apart(item, [&place[..], &[PathElement::Index(index)]].concat(), entries);
            }
        }
        _ => {
            let last_index = place.iter().rposition(PathElement::is_index).unwrap_or(0);
            let list = &place[..last_index];
            let mut inner_list = None;
            if list.iter().any(PathElement::is_index) {
                inner_list = Some(list.to_vec());
            }
            entries.push(Entry { value, inner_list });
        }
    }
}
