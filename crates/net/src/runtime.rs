//! The threads on which requests run. They start with the first request.

use futures::FutureExt;
use futures::future::{RemoteHandle, Shared};
use tokio::runtime::{Builder, Runtime};

use crate::PerProcess;

/// TLS takes about one core for each gigabyte a second.
const MAX_THREADS: usize = 8;

static RUNTIME: PerProcess<Runtime> = PerProcess::new(|| {
    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS));
    Builder::new_multi_thread().worker_threads(threads).enable_all().build().expect("the system can start threads")
});

/// Work that is under way. It is cancelled when the last clone is dropped.
pub type Pending<T> = Shared<RemoteHandle<T>>;

/// Starts `work` in the background.
pub fn start<T: Clone + Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> Pending<T> {
    let (task, handle) = work.remote_handle();
    RUNTIME.spawn(task);
    handle.shared()
}

/// Blocks the thread, which must not be an async one, until `work` is done.
pub fn wait<T>(work: impl Future<Output = T>) -> T {
    RUNTIME.block_on(work)
}
