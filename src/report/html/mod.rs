//! The HTML report: one file that needs no network.
//!
//! No text of a run is ever written as markup. It travels as packed JSON, and the page's script inserts it as text.

mod banner;
mod cases;
mod chart;
mod details;
mod overview;
mod pack;

use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;

pub use cases::Side;
use cases::{Case, Sides};
use overview::Overview;
use pack::Packer;

const PAGE: &str = include_str!("page.html");
const STYLE: &str = include_str!("style.css");
/// One module, in which each file uses only those before it.
const SCRIPT: &str = concat!(
    include_str!("script/elements.js"),
    include_str!("script/data.js"),
    include_str!("script/search.js"),
    include_str!("script/selection.js"),
    include_str!("script/address.js"),
    include_str!("script/theme.js"),
    include_str!("script/passage.js"),
    include_str!("script/overview.js"),
    include_str!("script/conversation.js"),
    include_str!("script/detail.js"),
    include_str!("script/list.js"),
    include_str!("script/toolbar.js"),
    include_str!("script/explorer.js"),
    include_str!("script/main.js"),
);

pub struct Page<'a> {
    sides: Sides<'a>,
    /// The command that continues the run, should it need that.
    resume: String,
}

/// All that the page needs before a case is opened.
#[derive(Serialize)]
struct Index<'a> {
    overview: Overview<'a>,
    runs: &'a Sides<'a>,
    cases: Vec<Case<'a>>,
}

impl<'a> Page<'a> {
    pub fn new(candidate: Side<'a>, baseline: Option<Side<'a>>, resume: String) -> Self {
        let sides = Sides { candidate, baseline };
        Self { sides, resume }
    }

    pub fn write(mut self, out: &mut dyn Write) -> io::Result<()> {
        let run = self.sides.candidate.run;
        // A run id holds nothing that HTML would obey.
        let title = format!("{} {}", banner::verdict_word(run), run.run_id.short());
        let page = PAGE
            .replace("{{nonce}}", &uuid::Uuid::new_v4().simple().to_string())
            .replace("{{title}}", &title)
            .replace("{{style}}", STYLE)
            .replace("{{script}}", SCRIPT);
        let (head, tail) = page.split_once("{{data}}").unwrap_or_default();
        out.write_all(head.as_bytes())?;
        self.write_data(out).map_err(io::Error::other)?;
        out.write_all(tail.as_bytes())
    }

    fn write_data(&mut self, out: &mut dyn Write) -> Result<()> {
        let mut packer = Packer::new(out);
        let cases = self.sides.pack(&mut packer)?;
        let candidate = &self.sides.candidate;
        let index = Index {
            overview: Overview::of(candidate.run, &candidate.findings, &self.resume),
            runs: &self.sides,
            cases,
        };
        Ok(packer.finish(&index)?)
    }
}
