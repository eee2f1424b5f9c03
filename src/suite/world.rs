//! The suite's `world`: commands that prepare, show and clear away what the agent acts on.

use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use super::case::Case;
use super::file::FileError;
use crate::agent::process::program_file;
use crate::digest::Digest;
use crate::setting::{Argv, Period};

/// Each command runs in the suite's folder, and reads `{case, fixture, session_id}` on its standard input.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "WorldHooks")]
pub struct WorldSettings {
    /// Runs before each attempt, with `SCRATCH_DIR` emptied.
    pub setup: Option<Argv>,
    /// Prints the state as JSON. Or `session`, for the state that an ADK or AG-UI agent keeps itself.
    #[schemars(with = "Option<Argv>")]
    pub observe: Option<Observe>,
    /// Runs after each attempt, however it ended.
    pub teardown: Option<Argv>,
    /// The longest that each command may take. The default is the suite's `timeout`.
    pub timeout: Option<Period>,
}

#[derive(Debug, Deserialize)]
#[serde(from = "Argv")]
pub enum Observe {
    Session,
    Hook(Argv),
}

impl From<Argv> for Observe {
    fn from(argv: Argv) -> Self {
        if argv.program == "session" && argv.args.is_empty() {
            Self::Session
        } else {
            Self::Hook(argv)
        }
    }
}

impl WorldSettings {
    fn hooks(&self) -> [Option<&Argv>; 3] {
        let observe = match &self.observe {
            Some(Observe::Hook(argv)) => Some(argv),
            Some(Observe::Session) | None => None,
        };
        [self.setup.as_ref(), observe, self.teardown.as_ref()]
    }

    pub fn has_hooks(&self) -> bool {
        self.hooks().iter().any(Option::is_some)
    }

    /// Covers the commands, and the files that hold their code.
    pub(super) fn digest(&self, folder: &Path) -> Digest {
        let with_code = |argv| (argv, program_file(argv, folder).map(|file| Digest::of_file(&file)));
        Digest::of(&self.hooks().map(|hook| hook.map(with_code)))
    }

    /// Refuses a case that needs a command which `suite_file` does not have.
    pub(super) fn check_case(&self, case: &Case, suite_file: &str) -> anyhow::Result<()> {
        if self.observe.is_none()
            && let Some(check) = case.checks().find(|check| check.reads_world())
        {
            let message = format!(
                "`{}` needs `world.observe` in {suite_file}, to see the state",
                check.key
            );
            return Err(FileError::at(&check.location, message));
        }
        if case.setup.fixture.is_some() && !self.has_hooks() {
            let message = format!(
                "`{}` has a `fixture`, which needs `world.setup` in {suite_file} to put it in place",
                case.scenario.id
            );
            return Err(FileError::at(&case.scenario.location, message));
        }
        Ok(())
    }
}
