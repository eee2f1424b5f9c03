//! Which variables lead an agent to the proxy, and where the requests that come by each go on to. It is all pure.

use anyhow::{Context as _, Result};
use http::HeaderMap;
use url::{Position, Url};

use super::read::Api;
use crate::agent::address::Address;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Provider {
    OpenAi,
    Anthropic,
    Gemini,
    Azure,
    Vertex,
}

use Provider::{Anthropic, Azure, Gemini, OpenAi, Vertex};

/// The SDKs' own come first. The others are LangChain's and LiteLLM's.
const VARIABLES: [(&str, Provider); 9] = [
    ("OPENAI_BASE_URL", OpenAi),
    ("ANTHROPIC_BASE_URL", Anthropic),
    ("GOOGLE_GEMINI_BASE_URL", Gemini),
    ("AZURE_OPENAI_ENDPOINT", Azure),
    ("GOOGLE_VERTEX_BASE_URL", Vertex),
    ("OPENAI_API_BASE", OpenAi),
    ("ANTHROPIC_API_BASE", Anthropic),
    ("ANTHROPIC_API_URL", Anthropic),
    ("GEMINI_API_BASE", Gemini),
];

impl Provider {
    /// Azure's and Vertex's addresses depend on the account.
    fn public_url(self) -> Option<&'static str> {
        match self {
            OpenAi => Some("https://api.openai.com/v1"),
            Anthropic => Some("https://api.anthropic.com"),
            Gemini => Some("https://generativelanguage.googleapis.com"),
            Azure | Vertex => None,
        }
    }

    /// Some of its clients expect this in the base URL, and others add it themselves.
    fn disputed_version(self) -> &'static str {
        match self {
            Anthropic => "/v1",
            Gemini => "/v1beta",
            OpenAi | Azure | Vertex => "",
        }
    }

    /// For a request that came by `{{model_proxy}}`, which is for any provider.
    fn of(path: &str, headers: &HeaderMap) -> Self {
        match Api::of_path(path) {
            Some(Api::Chat | Api::Responses) => OpenAi,
            Some(Api::Anthropic) => Anthropic,
            Some(Api::Gemini) => Gemini,
            None if headers.contains_key("anthropic-version") => Anthropic,
            None if headers.contains_key("x-goog-api-key") || path.starts_with("/v1beta/") => Gemini,
            None => OpenAi,
        }
    }
}

#[derive(Debug)]
pub struct Route {
    pub variable: &'static str,
    provider: Provider,
    /// What the variable's value adds to the proxy's address.
    pub prefix: String,
    pub upstream: Url,
}

/// `before` gives a variable as the agent would have it without the proxy.
pub fn routes(upstream: Option<&Url>, before: impl Fn(&str) -> Option<String>) -> Result<Vec<Route>> {
    // Azure's clients read OpenAI's variables too, and then take them for their own endpoint.
    let is_on_azure = before("AZURE_OPENAI_ENDPOINT").is_some() && before("OPENAI_API_KEY").is_none();
    let mut routes = Vec::new();
    for (variable, provider) in VARIABLES {
        // A client that prefers a variable which was not set used another of its provider's.
        let others = VARIABLES.iter().filter(|(_, other)| *other == provider);
        let mut names = [variable].into_iter().chain(others.map(|(name, _)| *name));
        let (source, url) = match names.find_map(|name| Some((name, before(name)?))) {
            Some(found) => found,
            None if provider == OpenAi && is_on_azure => continue,
            None => match provider.public_url() {
                Some(url) => (variable, url.into()),
                None => continue,
            },
        };
        let upstream = match upstream {
            Some(upstream) => base_for(provider, upstream),
            None => parse(url).with_context(|| format!("the model proxy cannot forward to {source}"))?,
        };
        let version = if provider == OpenAi { "/v1" } else { "" };
        routes.push(Route {
            variable,
            provider,
            prefix: format!("/{}{version}", variable.to_lowercase()),
            upstream,
        });
    }
    Ok(routes)
}

fn parse(url: String) -> Result<Url> {
    Address::try_from(url).map_err(anyhow::Error::msg)?.resolve(None)
}

/// The suite's `upstream` may be given with `/v1` or without.
fn base_for(provider: Provider, upstream: &Url) -> Url {
    let mut base = upstream.clone();
    if provider == OpenAi && base.path() == "/" {
        base.set_path("/v1");
    }
    base
}

/// The route of a request for `path`, and the path below its prefix.
pub fn find<'p>(routes: &[Route], path: &'p str, headers: &HeaderMap) -> Option<(usize, &'p str)> {
    for (at, route) in routes.iter().enumerate() {
        if let Some(rest) = below(path, &route.prefix) {
            return Some((at, rest));
        }
    }
    let provider = Provider::of(path, headers);
    let at = routes.iter().position(|route| route.provider == provider)?;
    match below(path, "/v1") {
        Some(rest) if provider == OpenAi => Some((at, rest)),
        _ => Some((at, path)),
    }
}

/// The rest of `path`, if its first segments are `prefix`.
pub fn below<'p>(path: &'p str, prefix: &str) -> Option<&'p str> {
    path.strip_prefix(prefix).filter(|rest| rest.starts_with('/'))
}

impl Route {
    /// Its SDKs refuse to start without a key, even when no request will leave the machine.
    pub fn key_variables(&self) -> &'static [&'static str] {
        match self.provider {
            OpenAi => &["OPENAI_API_KEY"],
            Anthropic => &["ANTHROPIC_API_KEY"],
            Gemini => &["GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"],
            Azure => &["AZURE_OPENAI_API_KEY"],
            Vertex => &[],
        }
    }

    /// Where a request goes. Whatever `rest` holds, that is on the upstream's own host.
    pub fn url_of(&self, rest: &str, query: Option<&str>) -> String {
        let mut base = self.upstream.path().trim_end_matches('/');
        if rest.starts_with("/v1") {
            base = base.trim_end_matches("/v1").trim_end_matches("/v1beta");
        } else if base.is_empty() {
            base = self.provider.disputed_version();
        }
        let host = &self.upstream[Position::BeforeHost..Position::AfterPort];
        let mut url = format!("{}://{host}{base}{rest}", self.upstream.scheme());
        let queries = [self.upstream.query(), query].into_iter().flatten();
        for (separator, query) in ["?", "&"].into_iter().zip(queries) {
            url += separator;
            url += query;
        }
        url
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Where a request goes that an SDK sends to the value of `variable`, or to `{{model_proxy}}`. Nothing is sent.
    fn destination(upstream: Option<&str>, set: &[(&str, &str)], variable: &str, path: &str) -> Option<String> {
        let before = |name: &str| Some(set.iter().find(|(known, _)| *known == name)?.1.to_owned());
        let routes = routes(upstream.map(|url| url.parse().unwrap()).as_ref(), before).unwrap();
        let prefix = match variable {
            "" => "",
            _ => &routes.iter().find(|route| route.variable == variable)?.prefix,
        };
        let path = format!("{prefix}{path}");
        let (at, rest) = find(&routes, &path, &HeaderMap::new())?;
        Some(routes[at].url_of(rest, None))
    }

    #[test]
    fn without_a_setting_each_client_reaches_its_provider() {
        let openai = "https://api.openai.com/v1/chat/completions";
        let anthropic = "https://api.anthropic.com/v1/messages";
        let gemini = "https://generativelanguage.googleapis.com/v1beta/models/m:generateContent";
        for (variable, path, url) in [
            ("OPENAI_BASE_URL", "/chat/completions", openai),
            ("OPENAI_API_BASE", "/chat/completions", openai),
            ("", "/chat/completions", openai),
            ("", "/v1/chat/completions", openai),
            ("ANTHROPIC_BASE_URL", "/v1/messages", anthropic),
            ("ANTHROPIC_BASE_URL", "/messages", anthropic),
            ("", "/v1/messages", anthropic),
            ("GOOGLE_GEMINI_BASE_URL", "/v1beta/models/m:generateContent", gemini),
            ("GEMINI_API_BASE", "/models/m:generateContent", gemini),
            ("", "/v1beta/models/m:generateContent", gemini),
        ] {
            assert_eq!(destination(None, &[], variable, path).unwrap(), url);
        }
        assert_eq!(destination(None, &[], "GOOGLE_VERTEX_BASE_URL", "/v1/x"), None);
    }

    #[test]
    fn a_request_goes_where_its_variable_pointed_or_where_its_providers_other_one_did() {
        let set = [
            ("OPENAI_API_BASE", "http://gateway.test/openai/?team=a"),
            ("ANTHROPIC_BASE_URL", "http://one.test/v1"),
            ("ANTHROPIC_API_URL", "http://two.test"),
        ];
        for (variable, path, url) in [
            (
                "OPENAI_BASE_URL",
                "/responses",
                "http://gateway.test/openai/responses?team=a",
            ),
            ("ANTHROPIC_BASE_URL", "/messages", "http://one.test/v1/messages"),
            ("ANTHROPIC_API_BASE", "/v1/messages", "http://one.test/v1/messages"),
            ("ANTHROPIC_API_URL", "/v1/messages", "http://two.test/v1/messages"),
            (
                "ANTHROPIC_API_URL",
                "//other.test/x",
                "http://two.test/v1//other.test/x",
            ),
        ] {
            assert_eq!(destination(None, &set, variable, path).unwrap(), url);
        }
    }

    #[test]
    fn the_suites_upstream_takes_every_request_with_v1_or_without() {
        let set = [("OPENAI_BASE_URL", "http://before.test")];
        for upstream in ["http://up.test", "http://up.test/v1/"] {
            for (variable, path, url) in [
                ("OPENAI_BASE_URL", "/responses", "http://up.test/v1/responses"),
                ("ANTHROPIC_BASE_URL", "/v1/messages", "http://up.test/v1/messages"),
                (
                    "GOOGLE_GEMINI_BASE_URL",
                    "/v1beta/models",
                    "http://up.test/v1beta/models",
                ),
            ] {
                assert_eq!(destination(Some(upstream), &set, variable, path).unwrap(), url);
            }
        }
    }

    #[test]
    fn an_azure_client_is_not_given_openais_variables() {
        let set = [("AZURE_OPENAI_ENDPOINT", "https://mine.test/")];
        let path = "/openai/deployments/d/chat/completions";
        let url = destination(None, &set, "AZURE_OPENAI_ENDPOINT", path).unwrap();
        assert_eq!(url, format!("https://mine.test{path}"));
        assert_eq!(destination(None, &set, "OPENAI_BASE_URL", "/chat/completions"), None);
    }
}
