//! Keeps credentials out of the agent's digest, so that a rotated one still resumes and no digest gives one away.
//!
//! The hard case is a variable named `*_KEY`: `OPENAI_KEY` is a credential, while `PROMPT_KEY` picks another agent.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::digest::Digest;
use crate::privacy::{self, SHORTEST_SECRET};

/// Words that, before `KEY`, settle what it is.
const SECRET_KINDS: &[&str] = &[
    "api",
    "access",
    "private",
    "signing",
    "encryption",
    "master",
    "admin",
    "auth",
    "license",
    "subscription",
    "client",
];
const SETTING_KINDS: &[&str] = &[
    "prompt",
    "variant",
    "version",
    "config",
    "cache",
    "flag",
    "feature",
    "experiment",
    "build",
];

enum Secrecy {
    Setting,
    /// It has a credential's name, but reads like a setting.
    Doubtful,
    Secret,
}

fn secrecy(name: &str, value: &str) -> Secrecy {
    if !privacy::is_credential(name) {
        return Secrecy::Setting;
    }
    let name = name.to_ascii_lowercase();
    let Some(before_key) = name
        .strip_suffix("key")
        .filter(|before| !privacy::is_credential(before))
    else {
        return Secrecy::Secret;
    };
    let kind = before_key
        .trim_end_matches(['_', '-'])
        .rsplit(['_', '-'])
        .next()
        .unwrap_or_default();
    if SETTING_KINDS.contains(&kind) || !SECRET_KINDS.contains(&kind) && reads_like_a_name(value) {
        Secrecy::Doubtful
    } else {
        Secrecy::Secret
    }
}

/// True of `checkout-v2` and `gpt-4o-mini`, and not of random text or of what calls itself a key.
fn reads_like_a_name(value: &str) -> bool {
    let lowercase = value.to_ascii_lowercase();
    if lowercase.starts_with("sk-")
        || ["key", "secret", "token", "pass"]
            .iter()
            .any(|word| lowercase.contains(word))
    {
        return false;
    }
    let mut switches = 0;
    for word in value.split(|c: char| !c.is_alphanumeric()) {
        if word.len() > 20 {
            return false;
        }
        for [a, b] in word.as_bytes().array_windows() {
            if a.is_ascii_digit() != b.is_ascii_digit() || a.is_ascii_lowercase() && b.is_ascii_uppercase() {
                switches += 1;
            }
        }
    }
    switches <= 4
}

/// Sixteen bits tell two settings apart, and are too few to recover a password from.
fn fingerprint(value: &str) -> String {
    Digest::of(&value).to_string().split_off(12)
}

/// The entries of `env` that may choose the agent's behaviour.
pub fn settings_among(env: &BTreeMap<String, String>) -> Vec<(&str, String)> {
    let mut settings = Vec::new();
    for (name, value) in env {
        match secrecy(name, value) {
            Secrecy::Setting => settings.push((name.as_str(), value.clone())),
            Secrecy::Doubtful => settings.push((name.as_str(), fingerprint(value))),
            Secrecy::Secret => {}
        }
    }
    settings
}

/// The credentials that may stand anywhere in the agent's settings, each with what takes its place in the digest.
pub struct Secrets(Vec<(String, String)>);

impl Secrets {
    pub fn among(variables: &[(String, String)], env: &BTreeMap<String, String>) -> Self {
        let mut secrets = Vec::new();
        for (name, value) in variables.iter().map(|(name, value)| (name, value)).chain(env) {
            if let Some(password) = privacy::url_password(value) {
                secrets.push((format!(":{password}@"), "@".into()));
            }
            match secrecy(name, value) {
                _ if value.len() < SHORTEST_SECRET => {}
                Secrecy::Setting => {}
                Secrecy::Doubtful => secrets.push((value.clone(), fingerprint(value))),
                Secrecy::Secret => secrets.push((value.clone(), String::new())),
            }
        }
        Self(secrets)
    }

    pub fn remove_from(&self, value: &mut Value) {
        match value {
            Value::String(text) => {
                for (secret, stand_in) in &self.0 {
                    *text = text.replace(secret, stand_in);
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.remove_from(item)),
            Value::Object(map) => map.values_mut().for_each(|item| self.remove_from(item)),
            _ => {}
        }
    }
}
