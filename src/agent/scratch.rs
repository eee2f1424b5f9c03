//! A worker's scratch folder. It is made when something first asks for it, and removed when the run ends.

use std::cell::OnceCell;
use std::path::Path;
use std::{fs, io};

use tempfile::TempDir;

use crate::conversation::{Fault, FaultKind};

#[derive(Debug, Default)]
pub struct Scratch(OnceCell<TempDir>);

impl Scratch {
    pub fn path(&self) -> Result<&Path, Fault> {
        if let Some(folder) = self.0.get() {
            return Ok(folder.path());
        }
        let folder = TempDir::with_prefix("agentops-eval-").map_err(|error| cannot("make", &error))?;
        Ok(self.0.get_or_init(|| folder).path())
    }

    /// The folder itself stays, since a running agent may have it open or mounted.
    pub async fn empty(&self) -> Result<(), Fault> {
        let Some(folder) = self.0.get() else { return Ok(()) };
        let folder = folder.path().to_owned();
        match tokio::task::spawn_blocking(move || remove_contents(&folder)).await {
            Ok(outcome) => outcome.map_err(|error| cannot("empty", &error)),
            Err(error) => Err(cannot("empty", &error.into())),
        }
    }
}

fn remove_contents(folder: &Path) -> io::Result<()> {
    // A teardown hook may have removed it whole.
    fs::create_dir_all(folder)?;
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let removed = if entry.file_type()?.is_dir() {
            fs::remove_dir_all(entry.path())
        } else {
            fs::remove_file(entry.path())
        };
        match removed {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
    Ok(())
}

fn cannot(verb: &str, error: &io::Error) -> Fault {
    let message = format!("cannot {verb} the scratch folder: {error}");
    Fault::new(FaultKind::Misconfigured, message)
}
