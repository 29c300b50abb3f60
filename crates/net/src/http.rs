//! The HTTP clients, and the settings that other libraries take from them.

use std::sync::LazyLock;
use std::time::Duration;

use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder};

use crate::PerProcess;
use crate::error::Result;

/// How this program names itself to servers.
pub const USER_AGENT: &str = concat!("weather-mv/", env!("CARGO_PKG_VERSION"));
/// How long a connection may take to open.
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// An upload is waited for as long as it would take at this many bytes a second.
const SLOWEST_UPLOAD: u64 = 4 << 10;

/// How long a reply may stall: `WEATHER_MV_TIMEOUT_SECONDS`, or a minute.
pub fn read_timeout() -> Duration {
    static TIMEOUT: LazyLock<Option<Duration>> = LazyLock::new(|| seconds_in("WEATHER_MV_TIMEOUT_SECONDS"));
    TIMEOUT.unwrap_or(Duration::from_mins(1))
}

/// How long a request that sends this many bytes may take in all.
pub fn upload_timeout(bytes: u64) -> Duration {
    read_timeout() + Duration::from_secs(bytes / SLOWEST_UPLOAD)
}

pub(crate) fn seconds_in(variable: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(std::env::var(variable).ok()?.parse().ok()?).ok()
}

/// The client for the APIs of services.
pub fn http() -> Result<Client> {
    static CLIENT: PerProcess<Result<Client>> =
        PerProcess::new(|| Ok(builder().read_timeout(read_timeout()).build()?));
    CLIENT.clone()
}

/// The client for web servers. It keeps cookies, and leaves redirects to the caller.
pub fn web_client() -> Result<Client> {
    static CLIENT: PerProcess<Result<Client>> = PerProcess::new(|| {
        Ok(builder().read_timeout(read_timeout()).cookie_store(true).redirect(Policy::none()).build()?)
    });
    CLIENT.clone()
}

/// The client for requests that set an [`upload_timeout`]. A read timeout would also run while they send.
pub fn upload_client() -> Result<Client> {
    static CLIENT: PerProcess<Result<Client>> = PerProcess::new(|| Ok(builder().build()?));
    CLIENT.clone()
}

pub(crate) fn builder() -> ClientBuilder {
    // A referrer would pass a signed URL on to wherever it redirects.
    Client::builder().user_agent(USER_AGENT).referer(false).http1_only().connect_timeout(CONNECT_TIMEOUT)
}

/// The URL of an emulator, if the environment variable names one.
pub fn emulator(variable: &str) -> Option<String> {
    let host = std::env::var(variable).ok().filter(|host| !host.is_empty())?;
    let host = host.trim_end_matches('/');
    Some(if host.contains("://") { host.to_owned() } else { format!("http://{host}") })
}
