//! Progress on stderr: a bar on a terminal, and a plain line now and then anywhere else.

use std::io::Write;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::environment;
use crate::results::{Results, Status, Tally, counted};

const LINE_EVERY: Duration = Duration::from_secs(10);

pub struct Progress {
    bar: Option<ProgressBar>,
    total: usize,
    last_line: Instant,
}

impl Progress {
    pub fn start(run: &Results) -> Self {
        let (total, done) = (run.expected_case_samples, run.cases.len());
        let kept = if done > 0 {
            format!(", {done} already done")
        } else {
            String::new()
        };
        note(&format!(
            "Running {} of {} against {}{kept}",
            counted(total, "sample"),
            super::text::printable(&run.evalset.file),
            run.transport
        ));
        let wants_bar = console::Term::stderr().is_term()
            && environment::variable("CI").is_none()
            && !tracing::enabled!(tracing::Level::INFO);
        let bar = wants_bar.then(|| {
            let style = ProgressStyle::with_template("{bar:30.cyan/dim} {pos}/{len} {elapsed} {wide_msg}")
                .unwrap_or_else(|_| ProgressStyle::default_bar());
            let bar = ProgressBar::new(total as u64)
                .with_style(style.progress_chars("━╸─"))
                .with_position(done as u64);
            bar.enable_steady_tick(Duration::from_millis(200));
            bar
        });
        Self {
            bar,
            total,
            last_line: Instant::now(),
        }
    }

    pub fn advance(&mut self, status: Status, tally: &Tally) {
        let problems = || format!("{} failed, {}", tally.failed, counted(tally.errors, "error"));
        match &self.bar {
            Some(bar) if status == Status::Passed => bar.inc(1),
            Some(bar) => {
                bar.set_message(problems());
                bar.inc(1);
            }
            None if self.last_line.elapsed() >= LINE_EVERY => {
                self.last_line = Instant::now();
                note(&format!(
                    "{} of {} done, {}",
                    self.total - tally.missing(),
                    self.total,
                    problems()
                ));
            }
            None => {}
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}

/// A line on stderr. Unlike `eprintln!`, it does not panic when stderr is closed.
pub fn note(line: &str) {
    let _ = writeln!(std::io::stderr(), "{line}");
}
