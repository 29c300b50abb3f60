//! A pool of threads for work that waits on the network, where one thread for each core would be too few.

use net::PerProcess;
use rayon::{ThreadPool, ThreadPoolBuilder};

const WAITING_THREADS: usize = 32;

/// Runs `work`, which mostly waits for replies, with many threads for its parallel iterators.
pub fn on_waiting_threads<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    static POOL: PerProcess<ThreadPool> = PerProcess::new(|| {
        ThreadPoolBuilder::new().num_threads(WAITING_THREADS).build().expect("the system can start threads")
    });
    POOL.install(work)
}
