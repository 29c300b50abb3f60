//! Remembers a few results that are costly to work out, such as the positions of a grid or their encoded chunks.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Enough for a few grids, or the bands of a large one.
const MOST_ENTRIES: usize = 64;

/// A result, which is locked while it is being made.
type Slot<V> = Arc<Mutex<Option<Arc<V>>>>;

/// The results that were used last, up to a total weight. The newest is always kept.
pub struct Memo<K, V> {
    /// The key, weight and slot of each, the last used first.
    entries: Mutex<VecDeque<(K, usize, Slot<V>)>>,
    most_weight: usize,
    weigh: fn(&V) -> usize,
}

impl<K: PartialEq, V> Memo<K, V> {
    /// An empty one.
    pub const fn new(most_weight: usize, weigh: fn(&V) -> usize) -> Self {
        Self { entries: Mutex::new(VecDeque::new()), most_weight, weigh }
    }

    /// The result under `key`. A thread that needs one which another is making waits, so `make` must not use Rayon.
    pub fn get_or_make<E>(&self, key: K, make: impl FnOnce() -> Result<V, E>) -> Result<Arc<V>, E> {
        let slot = {
            let mut entries = lock(&self.entries);
            let known = entries.iter().position(|entry| entry.0 == key).and_then(|place| entries.remove(place));
            entries.truncate(MOST_ENTRIES - 1);
            entries.push_front_mut(known.unwrap_or_else(|| (key, 0, Slot::default()))).2.clone()
        };
        let mut result = lock(&slot);
        if let Some(known) = &*result {
            return Ok(known.clone());
        }
        let (made, mut total) = (result.insert(Arc::new(make()?)), 0);
        lock(&self.entries).retain_mut(|(_, weight, other)| {
            let is_new = Arc::ptr_eq(other, &slot);
            if is_new {
                *weight = (self.weigh)(made);
            }
            total += *weight;
            total <= self.most_weight || is_new || *weight == 0
        });
        Ok(made.clone())
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
