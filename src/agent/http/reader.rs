//! Reads one reply of an `http` agent into a turn.

use std::borrow::Cow;

use serde_json::Value;

use super::calls;
use super::path::Path;
use super::settings::Settings;
use super::thread::LastTurn;
use crate::conversation::{AnswerEnd, CallStatus, Event, Fault, Known, Speech, ToolCall, Turn, Usage};
use crate::matcher::as_text;

const NO_PATH: &str = "set the agent's `tool_calls` to their path in the reply, or set `traces`";
const WRONG_PATH: &str = "the `tool_calls` path does not fit the reply; \
    set one that does, such as `$..tool_calls` for a list that is left out when empty";
const REPEATED_CALLS: &str = "the reply repeats the last turn's calls; \
    set the agent's `whole_thread` to true if replies hold the earlier turns too, or else to false";
const UNKNOWN_OUTCOME: &str = "the replies do not show whether a call that the last turn asked for ran in this one; \
    report each call with its `result` in the turn that runs it, or set `traces`";

/// What a reply shows of the turn's calls.
enum Sight {
    All,
    /// With what to set.
    Partial(&'static str),
    /// Some of the reply may belong to earlier turns.
    MixedUp,
}

pub struct Reader<'a> {
    settings: &'a Settings,
    last_turn: Option<&'a LastTurn>,
    reply: &'a Value,
    /// The reply without what it repeats of earlier turns.
    news: Cow<'a, Value>,
}

impl<'a> Reader<'a> {
    pub fn new(settings: &'a Settings, last_turn: Option<&'a LastTurn>, reply: &'a Value) -> Self {
        let news = match last_turn {
            Some(last_turn) => Cow::Owned(last_turn.news_in(reply, settings.whole_thread)),
            None => Cow::Borrowed(reply),
        };
        Self {
            settings,
            last_turn,
            reply,
            news,
        }
    }

    /// `unanswered` holds the calls that the conversation has asked for and shown no result of.
    pub fn read_into(&self, turn: &mut Turn, unanswered: &mut Vec<ToolCall>) -> Result<(), Fault> {
        let sight = self.read_calls(turn, unanswered)?;
        let usage = match sight {
            Sight::MixedUp => Usage::default(),
            _ => self.settings.usage.read(&self.news),
        };
        turn.usage.count(usage);
        let mut known = match sight {
            Sight::All => Known::ALL,
            Sight::Partial(advice) => Known::answer_only(advice),
            Sight::MixedUp => Known::answer_only(REPEATED_CALLS),
        };
        known.usage = usage != Usage::default();

        let pieces: Vec<Cow<str>> = self.settings.answer.find(&self.news).map(as_text).collect();
        let speech = Speech {
            author: self
                .found(&self.settings.answered_by)
                .next()
                .map(|name| as_text(name).into()),
            text: pieces.join("\n"),
        };
        if let Some(error) = self
            .found(&self.settings.error)
            .find(|error| **error != false && **error != "")
        {
            if !pieces.is_empty() {
                turn.events.push(Event::Remark(speech));
            }
            return Err(Fault::reported("", &as_text(error)));
        }
        if !pieces.is_empty() {
            turn.events.push(Event::Answer(speech));
        }
        if let Some(reason) = self.found(&self.settings.finish_reason).last()
            && let AnswerEnd::Cut(reason) = AnswerEnd::of(&as_text(reason))
        {
            return Err(turn.cut_short(&reason));
        }
        if pieces.is_empty() {
            return Err(self.unreadable("the reply has nothing at the `answer` path"));
        }
        turn.conclude(known);
        Ok(())
    }

    fn read_calls(&self, turn: &mut Turn, unanswered: &mut Vec<ToolCall>) -> Result<Sight, Fault> {
        let Some(path) = &self.settings.tool_calls else {
            return Ok(Sight::Partial(NO_PATH));
        };
        let Some(mut calls) = calls::read(path, &self.news) else {
            return Err(self.unreadable("a tool call in the reply has no `name`"));
        };
        let holds_earlier_calls = path.entries(self.reply).len() > calls.len();
        let mut sight = Sight::All;
        if !unanswered.is_empty() {
            // A thread would hold the result of any that has run since. Other replies may have left it out.
            let is_settled = self.resume(unanswered, turn);
            unanswered.retain(|asked| calls.iter().all(|call| call.id != asked.id));
            if !is_settled || !holds_earlier_calls && !unanswered.is_empty() {
                sight = Sight::Partial(UNKNOWN_OUTCOME);
                unanswered.clear();
            }
        }
        if calls.is_empty() && (!path.fits(self.reply) || calls::seem_present(&self.news)) {
            sight = Sight::Partial(WRONG_PATH);
        }
        let mut repeated = 0;
        if !holds_earlier_calls && self.settings.whole_thread != Some(false) {
            repeated = self.repeated_calls(path, &calls);
        }
        if repeated > 0 && self.settings.whole_thread.is_none() {
            sight = Sight::MixedUp;
        }
        for parallel in calls.split_off(repeated).chunk_by(|a, b| a.batch == b.batch) {
            let batch = Some(turn.next_batch());
            for call in parallel {
                if call.status == CallStatus::Proposed {
                    unanswered.push(call.clone());
                }
                turn.events.push(Event::Call(ToolCall { batch, ..call.clone() }));
            }
        }
        Ok(sight)
    }

    /// Takes out the calls whose results have now come. False if one does not show whether its call ran.
    fn resume(&self, unanswered: &mut Vec<ToolCall>, turn: &mut Turn) -> bool {
        let results = calls::results_by_id(&self.news);
        let batch = Some(turn.next_batch());
        let mut is_settled = true;
        for mut call in std::mem::take(unanswered) {
            let Some(answer) = results.get(call.id.as_str()) else {
                unanswered.push(call);
                continue;
            };
            let Some(status) = answer.status() else {
                is_settled = false;
                continue;
            };
            call.status = status;
            call.result = Some(answer.result.clone());
            call.batch = batch;
            turn.events.push(Event::Resumed(call));
        }
        is_settled
    }

    /// How many of `calls` may be the last turn's, sent again in a list that was not seen to be a thread.
    fn repeated_calls(&self, path: &Path, calls: &[ToolCall]) -> usize {
        let Some(last_turn) = self.last_turn else { return 0 };
        let earlier = calls::read(path, &last_turn.reply).unwrap_or_default();
        let is_same = |(a, b): (&ToolCall, &ToolCall)| a.id == b.id && a.name == b.name && a.args == b.args;
        if earlier.len() <= calls.len() && earlier.iter().zip(calls).all(is_same) {
            return earlier.len();
        }
        0
    }

    fn found(&self, path: &Option<Path>) -> impl Iterator<Item = &Value> {
        path.as_ref().map(|path| path.find(&self.news)).into_iter().flatten()
    }

    pub fn unreadable(&self, problem: &str) -> Fault {
        Fault::unreadable(problem).with_detail(self.reply.to_string())
    }
}
