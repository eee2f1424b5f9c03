//! The state of the code that a run is made of, and whether it has changed since.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread::JoinHandle;

use url::Url;

use super::files::{self, real_path};
use super::paths::{JOURNALS, RESULTS};
use crate::digest::Digest;
use crate::results::SourceState;

/// Git's answer, which is on its way while the suite loads.
pub struct PendingSource(Option<JoinHandle<Option<SourceState>>>);

pub fn ask_git() -> PendingSource {
    let project = Project::here();
    if !project.is_checkout {
        return PendingSource(None);
    }
    PendingSource(std::thread::Builder::new().spawn(move || project.source_state()).ok())
}

impl PendingSource {
    /// `program` is the file that holds the agent's code, if the suite names one.
    pub fn state(self, program: Option<&Path>) -> SourceState {
        let mut state = self.0.and_then(|asking| asking.join().ok()?).unwrap_or_default();
        if let Some(program) = program
            && let Some(name) = Project::here().name_of(program)
        {
            state.files.insert(name, Digest::of_file(program));
        }
        state
    }
}

/// Names something that differs from the code that `then` describes. Changes to `ignored` files do not count.
pub fn changed_since(then: &SourceState, ignored: &[PathBuf]) -> Option<String> {
    let project = Project::here();
    let mut changed = BTreeSet::new();
    if let Some(revision) = &then.revision
        && project.is_checkout
    {
        let Some(files) = project.files_changed_since(revision) else {
            return Some("the git revision".into());
        };
        changed.extend(files.into_iter().filter(|name| !then.files.contains_key(name)));
    }
    for (name, digest) in &then.files {
        if Digest::of_file(&project.top.join(name)) != *digest {
            changed.insert(name.clone());
        }
    }
    for name in ignored.iter().filter_map(|path| project.name_of(path)) {
        changed.remove(&name);
    }
    changed.pop_first()
}

/// The git checkout that the working directory is in, or else that directory.
struct Project {
    top: PathBuf,
    is_checkout: bool,
}

impl Project {
    fn here() -> Self {
        let here = real_path(Path::new(".")).unwrap_or_default();
        match here.ancestors().find(|folder| folder.join(".git").exists()) {
            Some(top) => Self {
                top: top.into(),
                is_checkout: true,
            },
            None => Self {
                top: here,
                is_checkout: false,
            },
        }
    }

    /// A file's path as git gives it, if it is inside.
    fn name_of(&self, path: &Path) -> Option<String> {
        let path = real_path(path).ok()?;
        Some(path.strip_prefix(&self.top).ok()?.to_string_lossy().replace('\\', "/"))
    }

    fn source_state(&self) -> Option<SourceState> {
        let arguments = [
            "status",
            "--porcelain=v2",
            "--branch",
            "--no-ahead-behind",
            "--untracked-files=all",
        ];
        let (status, remote) = std::thread::scope(|threads| {
            let remote = threads.spawn(|| git(&["config", "--get", "remote.origin.url"], &[]));
            (
                git(&arguments, &self.all_but_our_output()),
                remote.join().ok().flatten(),
            )
        });
        let status = status?;
        let header = |name: &str| {
            let value = status.lines().find_map(|line| line.strip_prefix(name))?;
            // `(initial)` and `(detached)` stand for none.
            if value.starts_with('(') {
                None
            } else {
                Some(value.to_owned())
            }
        };
        let revision = header("# branch.oid ");
        let has_tracked_changes = status.lines().any(|line| !line.starts_with(['#', '?']));
        let mut files = BTreeMap::new();
        if has_tracked_changes && let Some(revision) = &revision {
            for name in self.files_changed_since(revision).unwrap_or_default() {
                let digest = Digest::of_file(&self.top.join(&name));
                files.insert(name, digest);
            }
        }
        Some(SourceState {
            revision,
            dirty: Some(status.lines().any(|line| !line.starts_with('#'))),
            branch: header("# branch.head "),
            repository: remote.and_then(|remote| without_credentials(remote.trim())),
            files,
        })
    }

    /// The tracked files that are not as they were at `revision`. `None` if git does not know it.
    fn files_changed_since(&self, revision: &str) -> Option<Vec<String>> {
        let arguments = [
            "diff",
            "--name-only",
            "-z",
            "--no-renames",
            "--no-relative",
            "--end-of-options",
            revision,
        ];
        let names = git(&arguments, &self.all_but_our_output())?;
        Some(names.split_terminator('\0').map(str::to_owned).collect())
    }

    fn all_but_our_output(&self) -> Vec<String> {
        // Git refuses a path outside the checkout, even one to leave out.
        let mut ours = files::outputs();
        ours.retain(|path| Path::new(path).exists() && self.name_of(Path::new(path)).is_some());
        ours.extend([RESULTS.into(), JOURNALS.into()]);
        let mut paths = vec!["--".into(), ":/".into()];
        paths.extend(ours.iter().map(|path| format!(":(exclude,literal){path}")));
        paths
    }
}

fn git(arguments: &[&str], paths: &[String]) -> Option<String> {
    let mut command = Command::new("git");
    command.arg("--no-optional-locks").args(arguments).args(paths);
    let output = command.stdin(Stdio::null()).output().ok()?;
    if output.status.success() {
        Some(String::from_utf8_lossy(&output.stdout).into_owned())
    } else {
        None
    }
}

/// A remote's URL, rebuilt from its host and path alone. A local remote has none.
fn without_credentials(remote: &str) -> Option<String> {
    let url = if remote.contains("://") {
        Url::parse(remote).ok()?
    } else {
        let (host, path) = remote.rsplit('@').next()?.split_once(':')?;
        Url::parse(&format!("ssh://{host}/{path}")).ok()?
    };
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    Some(format!(
        "{}://{}{port}{}",
        url.scheme(),
        url.host_str()?,
        url.path().trim_end_matches(".git")
    ))
}
