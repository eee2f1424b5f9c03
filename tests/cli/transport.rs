//! How requests travel, and what a refusal leads to.

use serde_json::json;

use crate::support::{Mock, Project, Reply};

const HELLO: &str = "{id: a, turns: {user: hi, expect: {equals: hi}}}";
/// `user:sesame` in Base64.
const PROXY_CREDENTIALS: &str = "Basic dXNlcjpzZXNhbWU=";

fn behind(proxy: &Mock, scheme: &str) -> Project {
    let agent = format!("agent: {{type: openai, url: '{scheme}://agent.invalid', model: m, api_key: hunter2hunter2}}");
    Project::with(&agent, HELLO).env("ALL_PROXY", &proxy.url.replace("//", "//user:sesame@"))
}

#[test]
fn a_forwarding_proxy_gets_its_credentials_with_each_request() {
    let proxy = Mock::echo();
    behind(&proxy, "http").run("").exits(0);
    assert_eq!(proxy.requests()[0].headers["proxy-authorization"], PROXY_CREDENTIALS);
}

#[test]
fn https_goes_through_a_tunnel_that_never_sees_the_key() {
    let proxy = Mock::start(|_| Reply::status(407));
    behind(&proxy, "https")
        .run("")
        .exits(3)
        .says("proxy authorization required");
    let request = &proxy.requests()[0];
    assert_eq!((&*request.method, &*request.path), ("CONNECT", "agent.invalid:443"));
    assert_eq!(request.headers["proxy-authorization"], PROXY_CREDENTIALS);
    assert!(!request.headers.contains_key("authorization"));
}

#[test]
fn a_pause_in_milliseconds_outranks_one_in_seconds() {
    // The pause in seconds is one that the harness would refuse to wait for.
    let mock = Mock::start(|request| match request.number {
        0 => Reply::status(429)
            .header("retry-after", "9000")
            .header("retry-after-ms", "20"),
        _ => Reply::answer("hi"),
    });
    Project::with(&mock.agent(), HELLO).run("").exits(0);
    assert_eq!(mock.count(), 2);
}

#[test]
fn a_wrong_key_that_is_refused_with_400_is_named() {
    let refusal = json!([{"error": {"code": 400, "details": [{"reason": "API_KEY_INVALID"}]}}]);
    let mock = Mock::start(move |_| Reply::with(400, "application/json", refusal.to_string()));
    Project::with(&mock.agent(), HELLO)
        .run("")
        .exits(3)
        .says("the key is not valid");
}

#[test]
fn a_refusal_that_the_provider_says_will_pass_is_tried_again() {
    let mock = Mock::start(|request| match request.number {
        0 => Reply::status(409).header("x-should-retry", "true"),
        _ => Reply::answer("hi"),
    });
    Project::with(&mock.agent(), HELLO).run("").exits(0);
}
