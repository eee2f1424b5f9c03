//! Plain `OTEL_*` variables belong to the agent. The OpenTelemetry crates would read them as ours, so they are
//! taken out of the environment at start-up and kept here.

use std::ffi::{OsStr, OsString};
use std::sync::OnceLock;

static SET_ASIDE: OnceLock<Vec<(OsString, OsString)>> = OnceLock::new();

/// # Safety
/// No other thread may be running.
pub unsafe fn set_aside_agent_telemetry() {
    let variables = std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"OTEL_"));
    for (name, _) in SET_ASIDE.get_or_init(|| variables.collect()) {
        // SAFETY: the caller promises that nothing else reads the environment.
        unsafe { std::env::remove_var(name) };
    }
}

pub fn agent_telemetry() -> impl Iterator<Item = (&'static OsStr, &'static OsStr)> {
    SET_ASIDE
        .get()
        .into_iter()
        .flatten()
        .map(|(name, value)| (name.as_os_str(), value.as_os_str()))
}

/// A variable as the user set it. An empty one counts as not set.
pub fn variable(name: &str) -> Option<String> {
    let set_aside = || {
        agent_telemetry()
            .find(|(known, _)| *known == name)
            .map(|(_, value)| value.to_owned())
    };
    let value = std::env::var_os(name).or_else(set_aside)?;
    Some(value.to_string_lossy().into_owned()).filter(|value| !value.is_empty())
}
