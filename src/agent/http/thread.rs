//! Replies that hold the whole thread so far, of which only what is new belongs to the turn.

use serde_json::Value;

use crate::matcher::for_each_text;

/// The turn before this one.
pub struct LastTurn {
    pub message: String,
    pub reply: Value,
}

impl LastTurn {
    /// `reply`, with a null for each entry of a thread that the last reply held too.
    ///
    /// `whole_thread` is the agent's setting of that name.
    pub fn news_in(&self, reply: &Value, whole_thread: Option<bool>) -> Value {
        let mut news = reply.clone();
        match whole_thread {
            Some(true) => blank_repeats(&mut news, &self.reply, &|_| true),
            Some(false) => {}
            None => blank_repeats(&mut news, &self.reply, &|entry| self.marks_a_thread(entry)),
        }
        news
    }

    /// An agent may well make the same call again, but it does not send the same message again.
    fn marks_a_thread(&self, entry: &Value) -> bool {
        let is_message = ["role", "content", "parts", "tool_calls"]
            .iter()
            .any(|key| entry.get(key).is_some());
        let mut quotes_the_user = false;
        for key in ["content", "parts"] {
            for_each_text(&entry[key], &mut |text| quotes_the_user |= text == self.message);
        }
        quotes_the_user || is_message && entry["id"].is_string()
    }
}

fn blank_repeats(value: &mut Value, earlier: &Value, marks_a_thread: &dyn Fn(&Value) -> bool) {
    match (value, earlier) {
        (Value::Object(fields), _) => {
            for (key, field) in fields {
                blank_repeats(field, &earlier[key], marks_a_thread);
            }
        }
        (Value::Array(entries), Value::Array(earlier)) => {
            let repeated = overlap(earlier, entries);
            if repeated < entries.len() && entries[..repeated].iter().any(marks_a_thread) {
                entries[..repeated].fill(Value::Null);
                return;
            }
            for (entry, earlier) in entries.iter_mut().zip(earlier) {
                blank_repeats(entry, earlier, marks_a_thread);
            }
        }
        _ => {}
    }
}

/// How many entries `later` begins with that `earlier` ended with. A server may drop the oldest ones.
fn overlap(earlier: &[Value], later: &[Value]) -> usize {
    let Some(first) = later.first() else { return 0 };
    match earlier.iter().position(|entry| entry == first) {
        Some(start) if later.starts_with(&earlier[start..]) => earlier.len() - start,
        _ => 0,
    }
}
