//! What requests to buckets and to web servers share: limits on how many run at once, and the form of a reply.

use bytes::Bytes;
use futures::stream::BoxStream;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::file_meta::Version;

/// How many small requests are under way at once.
pub(crate) const SMALL_REQUESTS_AT_ONCE: usize = 256;
const LARGE_REQUESTS_AT_ONCE: usize = 32;
/// A request for at least this much is large.
const LARGE_BYTES: u64 = 1 << 20;

static SMALL_REQUESTS: net::PerProcess<Semaphore> = net::PerProcess::new(|| Semaphore::new(SMALL_REQUESTS_AT_ONCE));
/// Large requests have their own queue, so that headers never wait behind data.
static LARGE_REQUESTS: net::PerProcess<Semaphore> = net::PerProcess::new(|| Semaphore::new(LARGE_REQUESTS_AT_ONCE));

/// Waits until a small request, or one of unknown size, may start.
pub(crate) async fn small_permit() -> SemaphorePermit<'static> {
    permit_for(0).await
}

/// Waits until a request for this many bytes may start.
pub(super) async fn permit_for(bytes: u64) -> SemaphorePermit<'static> {
    let queue = if bytes >= LARGE_BYTES { &LARGE_REQUESTS } else { &SMALL_REQUESTS };
    queue.acquire().await.expect("the semaphore is never closed")
}

/// The start of an answer to a request for some or all of a file.
pub(super) struct Reply {
    /// `None` if the server does not say.
    pub version: Option<Version>,
    pub body: BoxStream<'static, net::Result<Bytes>>,
}
