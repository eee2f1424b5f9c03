//! A harness that is killed cannot end its children. So a second copy of the program waits for the first one's pipe to
//! close, and then kills the process groups that are still on its list. On Windows, a job object does this.

use std::collections::HashSet;
use std::io::{BufRead, Write};
use std::os::unix::process::CommandExt;
use std::process::{ChildStdin, Command, Stdio};
use std::sync::LazyLock;

const ARGUMENT: &str = "--reap-children";

/// `None` if the reaper could not be started. Children still end on every exit but a kill.
static PIPE: LazyLock<Option<ChildStdin>> = LazyLock::new(|| {
    let mut reaper = Command::new(std::env::current_exe().ok()?);
    // In a group of its own, it outlives a signal that is sent to the harness's group.
    reaper.arg(ARGUMENT).process_group(0);
    reaper.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    reaper.spawn().ok()?.stdin
});

/// A process group that is on the reaper's list until this is dropped.
pub struct Watch(u32);

impl Watch {
    pub fn of_group(id: u32) -> Self {
        tell('+', id);
        Self(id)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        tell('-', self.0);
    }
}

fn tell(sign: char, group: u32) {
    if let Some(mut pipe) = PIPE.as_ref() {
        // A reaper that has gone is no reason to stop the run.
        let _ = pipe.write_all(format!("{sign}{group}\n").as_bytes());
    }
}

/// If this process was started as the reaper, does that job and exits.
pub fn serve_if_asked() {
    if std::env::args_os().nth(1).is_none_or(|word| word != ARGUMENT) {
        return;
    }
    let mut groups: HashSet<libc::pid_t> = HashSet::new();
    for line in std::io::stdin().lock().lines().map_while(Result::ok) {
        match line.parse::<libc::pid_t>() {
            // To `killpg`, 0 and 1 are not ids: they stand for our own group, and for every process.
            Ok(added @ 2..) => groups.insert(added),
            Ok(removed) => groups.remove(&removed.saturating_neg()),
            Err(_) => continue,
        };
    }
    for group in groups {
        // SAFETY: the call takes no pointer, and only sends a signal.
        unsafe { libc::killpg(group, libc::SIGKILL) };
    }
    std::process::exit(0);
}
