//! The threads that do the work.

use std::num::NonZeroUsize;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::{Result, memory};

/// What a thread may need for its work in flight. Most loads take a quarter of it.
const BYTES_PER_THREAD: u64 = 256 << 20;

/// As many threads as are `wanted`, or as there are cores, but no more than fit into memory.
///
/// Without a `memory_limit` in bytes, that is what the machine, the control group, SLURM and `ulimit` allow.
pub fn threads_within_memory(wanted: Option<NonZeroUsize>, memory_limit: Option<u64>) -> NonZeroUsize {
    let wanted = wanted.or_else(|| std::thread::available_parallelism().ok()).unwrap_or(NonZeroUsize::MIN);
    let fitting = memory_limit.unwrap_or_else(memory::limit) / BYTES_PER_THREAD;
    wanted.min(NonZeroUsize::new(fitting as usize).unwrap_or(NonZeroUsize::MIN))
}

/// A pool of `count` threads. Without a count, it has one for each core, or fewer if memory is short.
///
/// No work uses Rayon's global pool, which a fork would break.
pub(crate) fn pool(count: Option<NonZeroUsize>) -> Result<rayon::ThreadPool> {
    let count = count.unwrap_or_else(|| threads_within_memory(None, None));
    Ok(rayon::ThreadPoolBuilder::new().num_threads(count.get()).build()?)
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
