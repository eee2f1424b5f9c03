//! Parsing the command line. A run whose flags do not parse must not leave an old pass standing, and a command that
//! is not a run must touch nothing.

use std::collections::HashMap;
use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{ArgMatches, Command, Parser};

use crate::results::Execution;
use crate::store::{self, NameLock};

/// Exits with clap's message, unless the command line is sound.
pub fn parse<T: Parser>() -> T {
    let mut command = T::command();
    let matches = command.try_get_matches_from_mut(std::env::args_os());
    let parsed = matches.and_then(|matches| {
        ensure_flags_follow_command(&mut command, &matches)?;
        T::from_arg_matches(&matches)
    });
    parsed.unwrap_or_else(|error| {
        if error.use_stderr() {
            Guess::from_words(&command, super::typed_words()).withdraw_old_verdict();
        }
        error.exit()
    })
}

/// The flags of the default command mean nothing before another one. Global flags may stand anywhere.
fn ensure_flags_follow_command(command: &mut Command, matches: &ArgMatches) -> Result<(), clap::Error> {
    let Some(name) = matches.subcommand_name() else {
        return Ok(());
    };
    let is_given =
        |id: &str| matches.ids().any(|known| known == id) && matches.value_source(id) == Some(ValueSource::CommandLine);
    let misplaced = command
        .get_arguments()
        .find(|flag| !flag.is_global_set() && is_given(flag.get_id().as_str()));
    let Some(long) = misplaced.and_then(|flag| flag.get_long()) else {
        return Ok(());
    };
    let message = format!("--{long} stands before `{name}`; put a command's flags after it");
    Err(command.error(ErrorKind::ArgumentConflict, message))
}

/// What can be made of a command line that does not parse.
#[derive(Default)]
struct Guess {
    command: Option<String>,
    values: HashMap<String, String>,
}

impl Guess {
    fn from_words(definition: &Command, words: Vec<String>) -> Self {
        let takes_value = |flag: &str| {
            let known = definition
                .get_arguments()
                .find(|known| known.get_long() == flag.strip_prefix("--"));
            known.map(|known| known.get_action().takes_values())
        };
        let mut guess = Self::default();
        let mut words = words.into_iter().peekable();
        while let Some(word) = words.next() {
            if !word.starts_with('-') {
                guess.command.get_or_insert(word);
            } else if let Some((flag, value)) = word.split_once('=') {
                guess.values.insert(flag.into(), value.into());
            } else if word.starts_with("--") {
                // What follows a misspelt flag is its value, unless it names a command.
                let is_value = |next: &String| {
                    !next.starts_with("--") && takes_value(&word).unwrap_or(definition.find_subcommand(next).is_none())
                };
                if let Some(value) = words.next_if(is_value) {
                    guess.values.insert(word, value);
                }
            }
        }
        guess
    }

    /// The usage error is the only one reported.
    fn withdraw_old_verdict(&self) {
        let command = self.command.as_deref().unwrap_or("run");
        if !["run", "rescore", "merge"].contains(&command) {
            return;
        }
        let execution = Execution::new(self.values.get("--run-id").and_then(|id| id.parse().ok()));
        let shard = self.values.get("--shard").and_then(|shard| shard.parse().ok());
        let output = match self.values.get("--output") {
            Some(output) => PathBuf::from(output),
            None => store::default_output(&execution.run_id, shard),
        };
        if output.is_file() && store::read_results(&output).is_ok() {
            let _ = store::withdraw_verdict(&output, &execution);
        }
        // `rescore` may have been given the name of the very run that it reads.
        if command != "rescore" && store::archive_path(&execution.run_id).exists() {
            let _ = NameLock::take(&execution.run_id, shard).and_then(|mut name| name.add_execution(execution.id));
        }
    }
}
