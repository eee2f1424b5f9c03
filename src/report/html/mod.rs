//! The HTML report: one file that needs no network.
//!
//! No text of a run is ever written as markup. It travels as packed JSON, and the page's script inserts it as text.

mod overview;
mod pack;
mod sample;

use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;

use overview::Overview;
use pack::Packer;
use sample::Sample;

use super::problems;
use super::text::printable;
use crate::results::{Results, Row, Status, by_case};
use crate::store::Recording;

const PAGE: &str = include_str!("page.html");
const STYLE: &str = include_str!("style.css");
const SCRIPT: &str = concat!(
    include_str!("script/elements.js"),
    include_str!("script/data.js"),
    include_str!("script/overview.js"),
    include_str!("script/conversation.js"),
    include_str!("script/detail.js"),
    include_str!("script/cases.js"),
    include_str!("script/main.js"),
);
/// Samples beyond this much of the file keep only their scores, so that a browser can always open it.
const CONVERSATION_BYTES: usize = 48 << 20;

pub struct Page<'a> {
    run: &'a Results,
    baseline: Option<&'a Results>,
    /// This and `show` are for the run, and then for its baseline.
    recordings: [Option<Recording>; 2],
    show: [String; 2],
}

/// All that the page needs before a case is opened.
#[derive(Serialize)]
struct Index<'a> {
    overview: Overview<'a>,
    /// For the run and its baseline: the command that prints a conversation, and whether there is a journal.
    show: [String; 2],
    journals: [bool; 2],
    cases: Vec<Case<'a>>,
}

/// A line of the grid. Its samples are packed in this order: the run's, the extra ones, the baseline's.
#[derive(Serialize)]
struct Case<'a> {
    id: String,
    /// A letter for each sample's status.
    marks: [String; 3],
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    required: bool,
    #[serde(skip_serializing_if = "str::is_empty")]
    change: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    why: Option<String>,
    /// The scores that it failed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    failed: Vec<&'a str>,
}

impl<'a> Page<'a> {
    pub fn new(run: &'a Results, baseline: Option<&'a Results>, show: [String; 2]) -> Result<Self> {
        let recordings = [Recording::of(run)?, baseline.map_or(Ok(None), Recording::of)?];
        Ok(Self {
            run,
            baseline,
            recordings,
            show,
        })
    }

    pub fn write(mut self, out: &mut dyn Write) -> io::Result<()> {
        // A run id holds nothing that HTML would obey.
        let title = format!("{} {}", problems::verdict_word(self.run), self.run.run_id);
        let page = PAGE
            .replace("{{nonce}}", &uuid::Uuid::new_v4().simple().to_string())
            .replace("{{title}}", &title);
        let page = page.replace("{{style}}", STYLE).replace("{{script}}", SCRIPT);
        let (head, tail) = page.split_once("{{data}}").unwrap_or_default();
        out.write_all(head.as_bytes())?;

        let mut packer = Packer::new(out);
        let cases = self.pack_cases(&mut packer).map_err(io::Error::other)?;
        let journals = self.recordings.each_ref().map(Option::is_some);
        packer.finish(&Index {
            overview: Overview::of(self.run, self.baseline),
            show: self.show,
            journals,
            cases,
        })?;
        out.write_all(tail.as_bytes())
    }

    /// The worst cases come first, so theirs are the last conversations to be left out.
    fn pack_cases(&mut self, packer: &mut Packer) -> Result<Vec<Case<'a>>> {
        let by_id = |rows: &'a [Row]| {
            by_case(rows)
                .map(|rows| (rows[0].id.as_str(), rows))
                .collect::<BTreeMap<_, _>>()
        };
        let mut extra = by_id(&self.run.extra_samples);
        let mut earlier = by_id(self.baseline.map_or(&[], |baseline| &baseline.cases));
        let mut cases = Vec::new();
        for case in problems::cases_worst_first(self.run) {
            let [extra, earlier] =
                [&mut extra, &mut earlier].map(|rows| rows.remove(&*case.worst.id).unwrap_or_default());
            let why = case.worst.failures.first().map(|failure| &failure.message);
            let why = why.or(case.worst.error.as_ref().map(|error| &error.message));
            cases.push(Case {
                required: case.required,
                why: why.map(|why| printable(why).into()),
                ..self.pack_case(packer, &case.worst.id, [case.rows, extra, earlier])?
            });
        }
        for (id, earlier) in earlier {
            cases.push(self.pack_case(packer, id, [&[], &[], earlier])?);
        }
        Ok(cases)
    }

    fn pack_case(&mut self, packer: &mut Packer, id: &str, rows: [&'a [Row]; 3]) -> Result<Case<'a>> {
        for (rows, side) in rows.into_iter().zip([0, 0, 1]) {
            for row in rows {
                let recording = self.recordings[side]
                    .as_mut()
                    .filter(|_| packer.written() < CONVERSATION_BYTES);
                let record = recording.map_or(Ok(None), |recording| recording.get(&row.id, row.sample))?;
                packer.add(&Sample::of(row, record.as_ref()))?;
            }
        }
        let letter = |row: &Row| match row.status {
            Status::Passed => 'p',
            Status::Failed => 'f',
            Status::Error => 'e',
        };
        let mut failed: Vec<&str> = rows[0]
            .iter()
            .flat_map(|row| &row.failures)
            .map(|failure| &*failure.score)
            .collect();
        failed.sort_unstable();
        failed.dedup();
        Ok(Case {
            id: printable(id).into(),
            marks: rows.map(|rows| rows.iter().map(letter).collect()),
            required: false,
            change: problems::change(self.run, id),
            why: None,
            failed,
        })
    }
}
