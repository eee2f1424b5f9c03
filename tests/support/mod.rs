//! Shared by the command-line tests and the live tests, each of which uses only some of it.
#![allow(dead_code, unused_imports)]

pub mod mock;
pub mod project;

pub use mock::{Mock, Reply, Request};
pub use project::{Outcome, Project};

/// Waits for `ready`, and fails the test if it takes more than a minute.
pub fn wait_until(what: &str, mut ready: impl FnMut() -> bool) {
    let start = std::time::Instant::now();
    while !ready() {
        assert!(start.elapsed().as_secs() < 60, "gave up waiting until {what}");
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
}

/// A loopback port that nothing listens on.
pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
}
