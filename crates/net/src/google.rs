//! Google's application default credentials, and calls to its JSON APIs.

use std::env;
use std::time::{Duration, Instant};

use google_cloud_auth::credentials::{Builder, CacheableResource, Credentials, anonymous};
use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder, Response};
use serde_json::Value;
use tokio::sync::Mutex;

use crate::error::{Error, ErrorKind, Result};
use crate::http::{builder, emulator, http};
use crate::retry::retry;

/// What to do when there are no credentials.
pub const LOG_IN: &str = "run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS";
/// The metadata server is asked up to this many times, and each time gets this long to answer.
const METADATA_PROBES: usize = 3;
const METADATA_TIMEOUT: Duration = Duration::from_millis(1500);
/// Where there were no credentials, they are looked for again after this time.
const BETWEEN_SEARCHES: Duration = Duration::from_secs(2);

#[derive(Default)]
struct Search {
    found: Option<Credentials>,
    last: Option<Instant>,
}

/// The headers that authorize a request; `None` if this machine has no credentials.
pub async fn authorization() -> Result<Option<HeaderMap>> {
    let Some(credentials) = credentials().await? else { return Ok(None) };
    headers_of(&credentials).await.map(Some)
}

async fn headers_of(credentials: &Credentials) -> Result<HeaderMap> {
    match credentials.headers(Default::default()).await {
        Ok(CacheableResource::New { data, .. }) => Ok(data),
        Ok(CacheableResource::NotModified) => unreachable!("no cached headers were offered"),
        Err(error) if error.is_transient() => Err(Error::of(ErrorKind::Transient, &error)),
        Err(error) => Err(Error::of(ErrorKind::Denied, &error).advised(ErrorKind::Denied, LOG_IN)),
    }
}

async fn credentials() -> Result<Option<Credentials>> {
    static SEARCH: crate::PerProcess<Mutex<Search>> = crate::PerProcess::new(Mutex::default);
    let mut search = SEARCH.lock().await;
    if search.found.is_none() && search.last.is_none_or(|last| last.elapsed() > BETWEEN_SEARCHES) {
        search.found = find_credentials().await?;
        search.last = Some(Instant::now());
    }
    Ok(search.found.clone())
}

async fn find_credentials() -> Result<Option<Credentials>> {
    if !has_credentials_file() && !has_metadata_server().await? {
        return Ok(None);
    }
    match Builder::default().build() {
        Ok(credentials) => Ok(Some(credentials)),
        Err(error) => Err(Error::of(ErrorKind::Denied, &error).during("Google's credentials cannot be read")),
    }
}

fn has_credentials_file() -> bool {
    let gcloud_file = env::home_dir().map(|home| home.join(".config/gcloud/application_default_credentials.json"));
    env::var_os("GOOGLE_APPLICATION_CREDENTIALS").is_some() || gcloud_file.is_some_and(|file| file.exists())
}

async fn has_metadata_server() -> Result<bool> {
    let host = env::var("GCE_METADATA_HOST").unwrap_or_else(|_| "metadata.google.internal".to_owned());
    // A proxy cannot reach it, and must not answer in its place.
    let client = builder().no_proxy().timeout(METADATA_TIMEOUT).build()?;
    for _ in 0..METADATA_PROBES {
        match client.get(format!("http://{host}/")).header("Metadata-Flavor", "Google").send().await {
            Ok(reply) if reply.headers().contains_key("Metadata-Flavor") => return Ok(true),
            Ok(reply) if !reply.status().is_server_error() => break,
            _ => {}
        }
    }
    Ok(false)
}

/// One of Google's services, or its emulator, which takes no credentials.
#[derive(Clone)]
pub struct Service {
    /// The URL that paths follow.
    pub root: String,
    /// Whether it is an emulator.
    pub is_emulated: bool,
}

impl Service {
    /// The emulator that `variable` names, or else the service at `root`.
    pub fn at(root: &str, variable: &str) -> Self {
        match emulator(variable) {
            Some(root) => Self { root, is_emulated: true },
            None => Self { root: root.to_owned(), is_emulated: false },
        }
    }

    /// What requests are authorized with.
    pub async fn credentials(&self) -> Result<Credentials> {
        if self.is_emulated {
            return Ok(anonymous::Builder::new().build());
        }
        let found = credentials().await?;
        found.ok_or_else(|| Error::new(ErrorKind::Denied, format!("there are no Google credentials; {LOG_IN}")))
    }

    /// The headers that every request needs.
    pub async fn headers(&self) -> Result<HeaderMap> {
        headers_of(&self.credentials().await?).await
    }

    /// Sends a request once. A status below 400 is a reply, even if it is a redirect.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let reply = request.headers(self.headers().await?).send().await?;
        if reply.status().as_u16() >= 400 {
            return Err(error_in(reply).await);
        }
        Ok(reply)
    }

    /// A request for the path of these `segments`, each of which stays one whatever its characters.
    pub fn request(&self, method: Method, segments: &[&str]) -> Result<RequestBuilder> {
        let invalid = || Error::new(ErrorKind::Refused, format!("{} is not a URL", self.root));
        let mut url = reqwest::Url::parse(&self.root).map_err(|_| invalid())?;
        url.path_segments_mut().map_err(|()| invalid())?.pop_if_empty().extend(segments);
        Ok(http()?.request(method, url))
    }

    /// Sends a request, which must be harmless to repeat, until it gets its JSON reply.
    pub async fn call(&self, request: RequestBuilder) -> Result<Value> {
        retry(|| async {
            let attempt = request.try_clone().expect("the body is in memory");
            let reply = self.send(attempt).await?;
            Ok(reply.json().await?)
        })
        .await
    }
}

/// The error that the JSON body of a failed request describes.
async fn error_in(reply: Response) -> Error {
    let status = reply.status();
    let body: Value = reply.json().await.unwrap_or_default();

    // BigQuery answers too many requests with 403.
    let is_throttled = body["error"]["errors"][0]["reason"] == "rateLimitExceeded";
    let kind = if is_throttled { ErrorKind::Transient } else { ErrorKind::of_status(status.as_u16()) };
    match body["error"]["message"].as_str() {
        Some(message) => Error::new(kind, message),
        None => Error::new(kind, status),
    }
}
