//! The one HTTP client, and the settings that other clients take from it.

use std::time::Duration;

use crate::PerProcess;
use crate::error::Result;

/// How this program names itself to servers.
pub const USER_AGENT: &str = concat!("weather-mv/", env!("CARGO_PKG_VERSION"));
/// How long a connection may take to open.
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a reply may stall.
pub const READ_TIMEOUT: Duration = Duration::from_secs(60);

/// The shared HTTP client.
pub fn http() -> Result<&'static reqwest::Client> {
    static CLIENT: PerProcess<Result<reqwest::Client>> = PerProcess::new(build_client);
    CLIENT.as_ref().map_err(Clone::clone)
}

fn build_client() -> Result<reqwest::Client> {
    let client = reqwest::Client::builder()
        .user_agent(USER_AGENT)
        // A referrer would pass a signed URL on to wherever it redirects.
        .referer(false)
        .http1_only()
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(READ_TIMEOUT)
        .build()?;
    Ok(client)
}

/// The URL of an emulator, if the environment variable names one.
pub fn emulator(variable: &str) -> Option<String> {
    let host = std::env::var(variable).ok().filter(|host| !host.is_empty())?;
    let host = host.trim_end_matches('/');
    Some(if host.contains("://") { host.to_owned() } else { format!("http://{host}") })
}
