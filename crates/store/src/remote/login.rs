//! Gives a request to a web server the credentials that are meant for its host, and no others.

use std::env;
use std::sync::LazyLock;

use net::{Error, ErrorKind, Result};
use netrc::Netrc;
use reqwest::{RequestBuilder, Url};

use super::pace::is_in_domain;

/// What to do when a web server denies a file.
pub(super) const ADVICE: &str =
    "put the login for its host in ~/.netrc, or a token in WEATHER_MV_TOKENS or, for NASA, in EARTHDATA_TOKEN";

/// A request for `url`, to which the redirects from `first` have led.
pub(super) fn get(url: &Url, first: &Url) -> Result<RequestBuilder> {
    let mut url = url.clone();
    if url.origin() == first.origin() && !first.username().is_empty() {
        // The client moves these from the URL into a header.
        url.set_username(first.username()).and_then(|()| url.set_password(first.password())).ok();
        return Ok(net::web_client()?.get(url));
    }

    let request = net::web_client()?.get(url.clone());
    let has_lost_encryption = first.scheme() == "https" && url.scheme() != "https";
    if has_lost_encryption {
        return Ok(request);
    }
    if let Some(token) = token_for(&url) {
        return Ok(request.bearer_auth(token));
    }
    // The entry `default` is for any host, and so would go wherever a server redirects.
    match netrc()?.hosts.get(url.host_str().unwrap_or_default()).filter(|_| url.host_str() != Some("default")) {
        Some(entry) => Ok(request.basic_auth(&entry.login, Some(&entry.password))),
        None => Ok(request),
    }
}

fn token_for(url: &Url) -> Option<String> {
    let tokens = env::var("WEATHER_MV_TOKENS").unwrap_or_default();
    let mut pairs = tokens.split_whitespace().filter_map(|pair| pair.split_once('='));
    if let Some((_, token)) = pairs.find(|(host, _)| host.eq_ignore_ascii_case(url.host_str().unwrap_or_default())) {
        return Some(token.to_owned());
    }
    let is_nasa = url.scheme() == "https" && is_in_domain(url, "nasa.gov");
    env::var("EARTHDATA_TOKEN").ok().filter(|token| is_nasa && !token.is_empty())
}

fn netrc() -> Result<&'static Netrc> {
    static NETRC: LazyLock<Result<Netrc>> = LazyLock::new(|| {
        let Some(path) = Netrc::get_file() else { return Ok(Netrc::default()) };
        // The parser's message may quote a password.
        let unreadable =
            |_| Error::new(ErrorKind::Refused, format!("{} cannot be read as a netrc file", path.display()));
        Netrc::from_file(&path).map_err(unreadable)
    });
    NETRC.as_ref().map_err(Clone::clone)
}
