//! How a command ends.

use std::process::ExitCode;

use crate::results::Verdict;
use crate::store::DiskError;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Success,
    GateMissed,
    BadInput,
    Incomplete,
    Signal(u8),
}

impl From<Verdict> for Exit {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass | Verdict::Shard => Self::Success,
            Verdict::Fail => Self::GateMissed,
            Verdict::Incomplete => Self::Incomplete,
        }
    }
}

/// A command's error is the user's to mend, unless a file could not be written.
impl From<&anyhow::Error> for Exit {
    fn from(error: &anyhow::Error) -> Self {
        if error.is::<DiskError>() {
            Self::Incomplete
        } else {
            Self::BadInput
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(match exit {
            Exit::Success => 0,
            Exit::GateMissed => 1,
            Exit::BadInput => 2,
            Exit::Incomplete => 3,
            Exit::Signal(number) => 128 + number,
        })
    }
}
