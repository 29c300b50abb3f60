//! Tells a run that is still uploading from one that has died.
//!
//! The job of an upload exists only once its last byte has arrived. Until then the run submits a numbered empty job every
//! few seconds, and a run on another machine waits for as long as new ones appear.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use gcp::bigquery::{Client, Job};
use net::Result;

/// A run is taken for dead when it has missed this many beats.
const MISSED_BEATS: u32 = 3;

fn period() -> Duration {
    (net::retry_timeout() / 12).clamp(Duration::from_secs(1), Duration::from_secs(10))
}

/// The ids of the beats for the job called `name`.
struct Beats<'a> {
    client: &'a Client,
    name: &'a str,
    count: u32,
}

impl Beats<'_> {
    fn next_id(&self) -> String {
        format!("{}_alive_{}", self.name, self.count)
    }

    /// Counts the beats that have been submitted since the last call, and says whether there are any.
    fn catch_up(&mut self) -> Result<bool> {
        let before = self.count;
        while self.client.has_job(&self.next_id())? {
            self.count += 1;
        }
        Ok(self.count > before)
    }

    fn submit(&mut self) -> Result<()> {
        self.catch_up()?;
        self.client.submit(&self.next_id(), Job::query("SELECT 1", &[]))
    }
}

/// Beats while `upload` runs for the job called `name`.
pub(super) fn during<T>(client: &Client, name: &str, upload: impl FnOnce() -> T) -> T {
    let (running, ended) = channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let mut beats = Beats { client, name, count: 0 };
            while ended.recv_timeout(period()) == Err(RecvTimeoutError::Timeout) {
                // Without beats the load may be cancelled and repeated, but never loaded twice.
                beats.submit().ok();
            }
        });
        let _running = running;
        upload()
    })
}

/// Waits until the job called `name` has had its first attempt, or until nobody is uploading for it.
pub(super) fn wait_for_uploader(client: &Client, name: &str) -> Result<()> {
    let mut beats = Beats { client, name, count: 0 };
    let mut last_beat = Instant::now();
    while !client.has_job(&super::jobs::id_of_attempt(name, 0))? {
        if beats.catch_up()? {
            last_beat = Instant::now();
        } else if last_beat.elapsed() > period() * MISSED_BEATS {
            break;
        }
        std::thread::sleep(period() / 2);
    }
    Ok(())
}
