//! The settings and errors that the connections to all clouds share.

use std::time::Duration;

use net::{Error, ErrorKind};
use object_store::{BackoffConfig, ClientOptions, RetryConfig};

/// A machine whose metadata server does not answer in this time is taken not to be in that cloud.
pub(super) const METADATA_TIMEOUT: Duration = Duration::from_secs(2);

/// Plain HTTP is used only where the user's own endpoint says so.
pub(super) fn client_options() -> ClientOptions {
    ClientOptions::new()
        .with_user_agent(net::USER_AGENT.parse().expect("it is ASCII"))
        .with_allow_http(true)
        .with_timeout_disabled()
        .with_connect_timeout(net::CONNECT_TIMEOUT)
        .with_read_timeout(net::read_timeout())
}

/// The retries within object_store, which repeat one part of an upload and not the whole.
pub(super) fn retry_config() -> RetryConfig {
    let backoff = BackoffConfig {
        max_backoff: (net::retry_timeout() / 10).max(Duration::from_millis(200)),
        ..Default::default()
    };
    RetryConfig { backoff, max_retries: 5, retry_timeout: net::retry_timeout() }
}

/// What to do when a login has expired.
pub(super) const IF_PUBLIC: &str = "a public bucket can be read with --anonymous";

pub(super) fn misconfigured(error: object_store::Error) -> Error {
    Error::of(ErrorKind::Refused, &error)
}

/// Wraps one of our errors, so that it passes through object_store unchanged.
pub(super) fn credentials_error(error: Error) -> object_store::Error {
    object_store::Error::Generic { store: "credentials", source: Box::new(error) }
}
