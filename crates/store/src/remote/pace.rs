//! Keeps the requests to each web server within its limits, and waits when it asks us to.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use net::{Error, ErrorKind, PerProcess, Result};
use reqwest::header::RETRY_AFTER;
use reqwest::{Response, Url};
use tokio::sync::{Mutex, Semaphore};
use tokio::time::{Instant, sleep_until};

use crate::access::Access;

/// These serve buckets, and take any number of requests.
const CLOUD_DOMAINS: [&str; 4] = ["amazonaws.com", "storage.googleapis.com", "blob.core.windows.net", "cloudfront.net"];
/// NOMADS and its neighbours block an address that makes more than 120 requests in a minute.
const NCEP_DOMAIN: &str = "ncep.noaa.gov";
const NCEP_PER_MINUTE: u32 = 100;
const USUAL_PER_MINUTE: u32 = 600;
/// So many requests may be waiting for a public server to begin its reply.
const UNANSWERED_REQUESTS: usize = 8;
/// If a server asks for a longer wait, the load fails instead.
const LONGEST_WAIT: Duration = Duration::from_mins(15);

struct Server {
    unanswered: Semaphore,
    /// When the latest requests started, from the oldest. Whoever holds the lock is next.
    starts: Mutex<VecDeque<Instant>>,
    closed_until: std::sync::Mutex<Instant>,
}

/// Whether a URL is on a server that minds many requests, and not in a cloud's bucket.
pub(super) fn is_public_server(url: &Url) -> bool {
    !CLOUD_DOMAINS.iter().any(|domain| is_in_domain(url, domain))
}

/// Whether the host of a URL is this one, or has a name below it.
pub(super) fn is_in_domain(url: &Url, domain: &str) -> bool {
    let prefix = url.host_str().unwrap_or_default().strip_suffix(domain);
    prefix.is_some_and(|prefix| prefix.is_empty() || prefix.ends_with('.'))
}

/// Runs a request for `url` when its turn has come.
pub(super) async fn in_turn(url: &Url, request: reqwest::RequestBuilder) -> Result<Response> {
    let origin = url.origin().ascii_serialization();
    let per_minute = Access::of_root(&origin).requests_per_minute.unwrap_or_else(|| default_per_minute(url));
    let server = Server::at(origin);

    let _permit = if is_public_server(url) { server.unanswered.acquire().await.ok() } else { None };
    server.wait_for_turn(per_minute).await?;
    let response = request.send().await?;

    let header = response.headers().get(RETRY_AFTER).filter(|_| matches!(response.status().as_u16(), 429 | 503));
    if let Some(pause) = header.and_then(|header| pause_in(header.to_str().ok()?)) {
        server.close_for(pause);
    }
    Ok(response)
}

/// 0 is no limit.
fn default_per_minute(url: &Url) -> u32 {
    if is_in_domain(url, NCEP_DOMAIN) {
        NCEP_PER_MINUTE
    } else if is_public_server(url) {
        USUAL_PER_MINUTE
    } else {
        0
    }
}

/// `Retry-After` holds a number of seconds, or a date.
fn pause_in(header: &str) -> Option<Duration> {
    if let Ok(seconds) = header.trim().parse::<u32>() {
        return Some(Duration::from_secs(seconds.into()));
    }
    let until = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(header).ok()?;
    until.duration_since(jiff::Timestamp::now()).try_into().ok()
}

impl Server {
    fn at(origin: String) -> Arc<Self> {
        static SERVERS: PerProcess<std::sync::Mutex<HashMap<String, Arc<Server>>>> = PerProcess::new(Default::default);
        let new = || Self {
            unanswered: Semaphore::new(UNANSWERED_REQUESTS),
            starts: Mutex::default(),
            closed_until: Instant::now().into(),
        };
        SERVERS.lock().unwrap_or_else(PoisonError::into_inner).entry(origin).or_insert_with(|| Arc::new(new())).clone()
    }

    async fn wait_for_turn(&self, per_minute: u32) -> Result<()> {
        let mut starts = self.starts.lock().await;
        while let Some(&oldest) = starts.front().filter(|_| starts.len() >= per_minute as usize) {
            if per_minute > 0 {
                sleep_until(oldest + Duration::from_mins(1)).await;
            }
            starts.pop_front();
        }

        // The replies to earlier requests may put the time off again.
        while let Some(pause) = self.closed_for() {
            if pause > LONGEST_WAIT {
                let cause = format!("the server asks us to wait for {} minutes", pause.as_secs().div_ceil(60));
                return Err(Error::new(ErrorKind::Refused, cause));
            }
            tokio::time::sleep(pause).await;
        }
        starts.push_back(Instant::now());
        Ok(())
    }

    fn closed_for(&self) -> Option<Duration> {
        self.closed_until.lock().unwrap_or_else(PoisonError::into_inner).checked_duration_since(Instant::now())
    }

    fn close_for(&self, pause: Duration) {
        let mut until = self.closed_until.lock().unwrap_or_else(PoisonError::into_inner);
        *until = (Instant::now() + pause).max(*until);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_rate_follows_the_whole_name_of_the_host() {
        let rate = |host: &str| default_per_minute(&format!("https://{host}/a").parse().unwrap());
        assert_eq!(rate("nomads.ncep.noaa.gov"), 100);
        assert_eq!(rate("noaa-gfs-bdp-pds.s3.amazonaws.com"), 0);
        assert_eq!([rate("data.ecmwf.int"), rate("notamazonaws.com"), rate("amazonaws.com.example")], [600; 3]);
    }

    #[test]
    fn a_date_in_the_past_asks_for_no_pause() {
        assert_eq!(pause_in("120"), Some(Duration::from_mins(2)));
        assert_eq!(pause_in("Sun, 06 Nov 1994 08:49:37 GMT"), None);
        assert!(pause_in("Tue, 31 Dec 2999 23:59:59 GMT").unwrap() > LONGEST_WAIT);
    }
}
