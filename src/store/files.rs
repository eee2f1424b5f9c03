//! Writing files so that no reader ever sees half of one.

use std::fmt;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};

use super::paths::{JOURNALS, RESULTS};

/// Lists the files written outside our own folders, so that they do not make the checkout look changed.
const OUTPUTS: &str = "outputs";

/// A file could not be written. Unlike bad input, this ends with exit code 3.
#[derive(Debug)]
pub struct DiskError(pub PathBuf);

impl fmt::Display for DiskError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "cannot write {}", self.0.display())
    }
}

/// Writes a file that the user named, or that goes into `results/`.
pub fn write_output(path: &Path, write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>) -> Result<()> {
    replace(path, write)?;
    if !path.starts_with(RESULTS) {
        note_output(path);
    }
    Ok(())
}

/// Losing this note costs only a wrong `dirty`.
pub fn note_output(path: &Path) {
    let _ = add_output(&path.to_string_lossy());
}

fn add_output(name: &str) -> Result<()> {
    if outputs().iter().all(|known| known != name) {
        private_file(&private_folder("")?.join(OUTPUTS))?.write_all(format!("{name}\n").as_bytes())?;
    }
    Ok(())
}

pub fn outputs() -> Vec<String> {
    fs::read_to_string(Path::new(JOURNALS).join(OUTPUTS))
        .unwrap_or_default()
        .lines()
        .map(str::to_owned)
        .collect()
}

pub fn replace(path: &Path, write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>) -> Result<()> {
    let write_to = |file: &File| {
        let mut out = BufWriter::with_capacity(1 << 16, file);
        write(&mut out).and_then(|()| out.flush())
    };
    let attempt = || {
        // A device or pipe, such as /dev/stdout, cannot be replaced.
        if path.metadata().is_ok_and(|existing| !existing.is_file()) {
            return write_to(&OpenOptions::new().write(true).open(path)?);
        }
        let path = real_path(path)?;
        let folder = path.parent().unwrap_or(&path);
        fs::create_dir_all(folder)?;
        let draft = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        write_to(draft.as_file())?;
        draft.persist(&path).map(drop).map_err(|failure| failure.error)
    };
    attempt().with_context(|| DiskError(path.into()))
}

/// With its links followed, if it exists.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    fs::canonicalize(path).or_else(|_| std::path::absolute(path))
}

/// A folder under `.eval/`, which only its owner can enter and which git ignores.
pub fn private_folder(name: &str) -> Result<PathBuf> {
    let folder = Path::new(JOURNALS).join(name);
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder
        .recursive(true)
        .create(&folder)
        .with_context(|| DiskError(folder.clone()))?;

    let ignore = Path::new(JOURNALS).join(".gitignore");
    if !ignore.metadata().is_ok_and(|file| file.len() > 0) {
        fs::write(&ignore, "*\n").context(DiskError(ignore))?;
    }
    Ok(folder)
}

/// Writes a file into a [`private_folder`], for its owner alone.
pub fn replace_private(
    folder: &str,
    name: &str,
    write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> Result<PathBuf> {
    let path = private_folder(folder)?.join(name);
    replace_for_owner(&path, write)?;
    Ok(path)
}

/// Writes a file that only its owner can read.
pub fn replace_for_owner(path: &Path, write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>) -> Result<()> {
    replace(path, |out| {
        #[cfg(unix)]
        out.get_ref()
            .set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
        write(out)
    })
}

/// Opens a file that only its owner can read, to read and append. Windows will not shorten a file that is opened so.
pub fn private_file(path: &Path) -> Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
        .create(true)
        .read(true)
        .append(true)
        .open(path)
        .with_context(|| DiskError(path.into()))
}

/// The names in `folder` that end with `suffix`, without it.
pub fn stems(folder: &str, suffix: &str) -> Vec<String> {
    let names = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().into_string().ok());
    let mut stems: Vec<String> = names
        .filter_map(|name| name.strip_suffix(suffix).map(str::to_owned))
        .collect();
    stems.sort_unstable();
    stems
}
