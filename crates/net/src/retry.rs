//! Trying again, with growing pauses.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use backon::{ExponentialBuilder, Retryable};

use crate::error::{Error, ErrorKind, Result};
use crate::http::seconds_in;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);

/// For how long a request is tried again: `WEATHER_MV_RETRY_SECONDS`, or two minutes.
pub fn retry_timeout() -> Duration {
    static TIMEOUT: LazyLock<Duration> =
        LazyLock::new(|| seconds_in("WEATHER_MV_RETRY_SECONDS").unwrap_or(DEFAULT_TIMEOUT));
    *TIMEOUT
}

/// Repeats `attempt` while its failures are [passing](ErrorKind::Transient) and [`retry_timeout`] lasts.
pub async fn retry<T, F: Future<Output = Result<T>>>(attempt: impl FnMut() -> F) -> Result<T> {
    // The first attempt may wait long for its turn, which does not count.
    let first_failure = LazyLock::new(Instant::now);
    let pauses = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(50))
        .with_max_delay(retry_timeout().min(DEFAULT_TIMEOUT) / 10)
        .with_jitter()
        .without_max_times();
    let is_worth_repeating =
        |error: &Error| error.kind == ErrorKind::Transient && first_failure.elapsed() < retry_timeout();
    attempt.retry(pauses).when(is_worth_repeating).await
}
