//! Remembers a few results that are costly to work out, such as the positions of a projected grid.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

/// The results that were used last, up to a total weight. The newest is always kept.
pub(crate) struct Memo<K, V> {
    entries: Mutex<VecDeque<(K, usize, Arc<V>)>>,
    most_weight: usize,
}

impl<K: PartialEq, V> Memo<K, V> {
    const MOST_ENTRIES: usize = 64;

    pub const fn new(most_weight: usize) -> Self {
        Self { entries: Mutex::new(VecDeque::new()), most_weight }
    }

    /// The result under `key`. `make` runs without a lock, so two threads may both run it; one result wins.
    pub fn get_or_make<E>(&self, key: K, weight: usize, make: impl FnOnce() -> Result<V, E>) -> Result<Arc<V>, E> {
        let lock = || self.entries.lock().unwrap_or_else(PoisonError::into_inner);
        let find = |entries: &mut VecDeque<(K, usize, Arc<V>)>| {
            let entry = entries.remove(entries.iter().position(|entry| entry.0 == key)?)?;
            Some(entries.push_front_mut(entry).2.clone())
        };
        if let Some(known) = find(&mut lock()) {
            return Ok(known);
        }
        let made = Arc::new(make()?);
        let mut entries = lock();
        if let Some(known) = find(&mut entries) {
            return Ok(known);
        }
        let mut total = weight;
        entries.truncate(Self::MOST_ENTRIES - 1);
        entries.retain(|entry| {
            total += entry.1;
            total <= self.most_weight
        });
        entries.push_front((key, weight, made.clone()));
        Ok(made)
    }
}
