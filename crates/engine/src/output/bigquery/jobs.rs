//! Runs a load job exactly once, whoever tries and however often.
//!
//! Its attempts have numbered ids, and one starts only after the one before has failed. A run that gives up submits an
//! empty job under the next id, so that the job of a run that was only thought dead can never start later.

use std::time::Duration;

use gcp::bigquery::{Client, Job};
use net::{Error, ErrorKind, Result};

const MOST_ATTEMPTS: u32 = 5;
const GIVEN_UP: &str = "given_up";

/// Starts a job under the id that it is given.
pub(super) type Submit<'a> = &'a dyn Fn(&str) -> Result<()>;

/// What has become of some rows, for good.
pub(super) enum Fate {
    Arrived,
    /// They are not in the table and never will be, for this reason.
    Lost(Error),
}

/// Runs the job called `name` to its end. After an error, its fate is not known yet.
///
/// Without `submit`, it only finds out what became of earlier attempts, and rules out any further one.
pub(super) fn finish(client: &Client, name: &str, mut submit: Option<Submit>) -> Result<Fate> {
    let mut cause =
        Error::new(ErrorKind::Transient, "another run has given the load up, as its staged files were out of reach");
    for attempt in 0.. {
        let id = id_of_attempt(name, attempt);
        if client.wait_for(&id)?.is_none() {
            match submit.map(|submit| submit(&id)) {
                Some(Ok(())) => {}
                Some(Err(error)) if error.kind == ErrorKind::Transient => return Err(error),
                Some(Err(refusal)) => {
                    cause = refusal;
                    give_up(client, &id)?;
                }
                None => give_up(client, &id)?,
            }
        }
        let job = wait_for_end(client, &id)?;
        if job.label(GIVEN_UP).is_some() {
            break;
        }
        let Some(failure) = job.failure() else { return Ok(Fate::Arrived) };
        cause = failure;
        if submit.is_some() && cause.kind == ErrorKind::Transient && has_attempt_after(attempt) {
            pause_after(attempt);
        } else {
            submit = None;
        }
    }
    Ok(Fate::Lost(cause))
}

pub(super) fn id_of_attempt(name: &str, attempt: u32) -> String {
    format!("{name}_{attempt}")
}

fn give_up(client: &Client, id: &str) -> Result<()> {
    client.submit(id, Job::query("SELECT 1", &[]).set_labels([(GIVEN_UP, "true")]))
}

/// Waits for a job that is known to have been submitted.
pub(super) fn wait_for_end(client: &Client, id: &str) -> Result<Job> {
    let job = client.wait_for(id)?;
    job.ok_or_else(|| Error::new(ErrorKind::Transient, format!("the job {id} was accepted but cannot be found")))
}

pub(super) fn has_attempt_after(attempt: u32) -> bool {
    attempt + 1 < MOST_ATTEMPTS
}

/// Waits before another attempt, because a table takes only five updates in ten seconds.
pub(super) fn pause_after(attempt: u32) {
    std::thread::sleep(Duration::from_secs(2).min(net::retry_timeout() / 60) * (1 << attempt));
}
