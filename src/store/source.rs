//! The state of the git checkout that a run is made in.

use std::path::Path;
use std::process::{Command, Stdio};

use url::Url;

use super::{JOURNALS, RESULTS, files};
use crate::results::SourceState;

/// Asks git in the background, and returns the means to wait for its answer.
pub fn source_state() -> impl FnOnce() -> SourceState {
    let here = std::env::current_dir().unwrap_or_default();
    let in_checkout = here.ancestors().any(|folder| folder.join(".git").exists());
    let asking = in_checkout
        .then(|| std::thread::Builder::new().spawn(move || ask_git(&here)).ok())
        .flatten();
    || {
        asking
            .and_then(|thread| thread.join().ok().flatten())
            .unwrap_or_default()
    }
}

fn ask_git(here: &Path) -> Option<SourceState> {
    let git = |arguments: &[&str], paths: Vec<String>| {
        Command::new("git")
            .args(arguments)
            .args(paths)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .ok()
    };
    let output = |child: Option<std::process::Child>| {
        child?
            .wait_with_output()
            .ok()
            .filter(|output| output.status.success())
            .map(|output| String::from_utf8_lossy(&output.stdout).into_owned())
    };

    // Git refuses a path outside the checkout, even one to leave out.
    let top = here.ancestors().find(|folder| folder.join(".git").exists())?;
    let is_inside = |path: &String| here.join(path).canonicalize().is_ok_and(|path| path.starts_with(top));
    let ours = files::outputs()
        .into_iter()
        .filter(is_inside)
        .chain([RESULTS.into(), JOURNALS.into()])
        .map(|path| format!(":(exclude,literal){path}"));
    let status = git(
        &[
            "--no-optional-locks",
            "status",
            "--porcelain=v2",
            "--branch",
            "--no-ahead-behind",
            "--untracked-files=all",
            "--",
            ":/",
        ],
        ours.collect(),
    );
    let remote = git(&["config", "--get", "remote.origin.url"], Vec::new());
    let (status, remote) = (output(status), output(remote));
    let status = status?;
    let header = |name: &str| {
        status
            .lines()
            .find_map(|line| line.strip_prefix(name))
            .filter(|value| !value.starts_with('('))
            .map(str::to_owned)
    };
    Some(SourceState {
        revision: header("# branch.oid "),
        dirty: Some(status.lines().any(|line| !line.starts_with('#'))),
        branch: header("# branch.head "),
        repository: remote.and_then(|remote| without_credentials(remote.trim())),
    })
}

/// A remote's URL, rebuilt from its host and path alone. A local remote has none.
fn without_credentials(remote: &str) -> Option<String> {
    let url = match remote.contains("://") {
        true => Url::parse(remote),
        false => Url::parse(&format!(
            "ssh://{}",
            remote
                .rsplit('@')
                .next()?
                .split_once(':')
                .map(|(host, path)| format!("{host}/{path}"))?
        )),
    };
    let url = url.ok()?;
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    Some(format!(
        "{}://{}{port}{}",
        url.scheme(),
        url.host_str()?,
        url.path().trim_end_matches(".git")
    ))
}
