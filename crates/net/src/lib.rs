//! What all network clients share.
//!
//! - Requests run on one `runtime`. The rest of the program is not async: it [`wait`]s for a future, or [`start`]s it
//!   and waits later.
//! - A failure is an [`Error`], whose [`ErrorKind`] says what can be done about it. [`retry()`] repeats a request
//!   while its failures are passing.
//! - No message holds the password or the query of a URL, which `secrets` finds.
//! - [`http()`] is the HTTP client, and [`google`] adds Google's credentials to it.
//! - [`serve()`] answers requests for a few pages of text, such as metrics.

mod error;
pub mod google;
mod http;
mod per_process;
mod retry;
mod runtime;
mod secrets;
mod serve;

pub use error::{Error, ErrorKind, Result};
pub use http::{CONNECT_TIMEOUT, USER_AGENT, emulator, http, read_timeout, upload_client, upload_timeout, web_client};
pub use per_process::PerProcess;
pub use retry::{retry, retry_timeout};
pub use runtime::{Pending, start, wait};
pub use secrets::{with_escaped_password, without_secrets};
pub use serve::serve;
