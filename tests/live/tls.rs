//! An agent behind TLS.

use crate::setting;
use crate::support::Project;
use crate::support::project::checkout;

#[test]
fn only_a_trusted_certificate_is_accepted() {
    let (files, server) = (setting("TLS_FILES"), checkout().join("tests/live/agents/over_tls.py"));
    let start = format!("python3 {} {{{{port}}}} {files}", server.display());
    let agent =
        format!("agent: {{type: http, url: 'https://127.0.0.1:{{{{port}}}}', answer: $.message, start: '{start}'}}");
    let project = Project::with(&agent, "{id: a, turns: {user: hi, expect: {equals: hi}}}");
    project.run("").exits(3).says("invalid peer certificate");
    project.env("SSL_CERT_FILE", &format!("{files}.pem")).run("").exits(0);
}

#[test]
fn a_remote_agent_is_reached_in_http_2_through_a_proxys_tunnel() {
    let agent = "agent: {type: http, url: 'https://agent.invalid', answer: $.message}";
    let project = Project::with(agent, "{id: a, turns: {user: hi, expect: {equals: hi}}}")
        .env("HTTPS_PROXY", &setting("TLS_PROXY"))
        .env("SSL_CERT_FILE", &format!("{}.pem", setting("TLS_FILES")));
    project.run("").exits(0);
}
