//! The threads that do the work.

use std::num::NonZeroUsize;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::Result;

/// A pool of `count` threads, or of one for each core. No work uses Rayon's global pool, which a fork would break.
pub(crate) fn pool(count: Option<NonZeroUsize>) -> Result<rayon::ThreadPool> {
    Ok(rayon::ThreadPoolBuilder::new().num_threads(count.map_or(0, NonZeroUsize::get)).build()?)
}

/// Runs `work` in such a pool.
pub(crate) fn in_pool<T: Send>(count: Option<NonZeroUsize>, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    pool(count)?.install(work)
}

/// Runs parallel `work` in the current pool, or in a much larger one if it mostly `waits` for the network.
pub(crate) fn on_io_threads_if<T: Send>(waits: bool, work: impl FnOnce() -> T + Send) -> T {
    if waits { store::on_waiting_threads(work) } else { work() }
}

/// Locks a value that stays consistent even if a thread has panicked with it.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
