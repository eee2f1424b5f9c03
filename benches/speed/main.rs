//! The benchmark: `cargo bench [-- peers|commands|daily|agents|workers|proxy]`. It prints Markdown tables.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod agents;
mod commands;
mod daily;
mod measure;
mod mock;
mod peers;
mod proxy;
mod workers;

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    // The mock and the `command` agent are this same program, in processes of their own.
    match wanted.first().map(String::as_str) {
        Some("serve") => return mock::serve(),
        Some("converse") => return mock::converse(),
        Some("load") => return proxy::load(&wanted[1]),
        _ => {}
    }
    let mock = mock::Mock::start();
    let sections = [
        ("peers", peers::run as fn(&str)),
        ("commands", commands::run),
        ("daily", daily::run),
        ("agents", agents::run),
        ("workers", workers::run),
        ("proxy", proxy::run),
    ];
    for (_, section) in sections
        .into_iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name))
    {
        section(&mock.url);
        println!();
    }
}
