//! Chunks that many row groups have, such as those of the latitudes.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use twox_hash::XxHash3_128;

use super::plain::{byte_arrays, fixed_width_bytes};
use super::{Chunk, Segment};
use crate::{Column, Result};

/// Each column remembers this many chunks: enough for a few grids, or the bands of a large one,
const MOST_CHUNKS: usize = 64;
/// as long as they take no more memory than this.
const MOST_BYTES: usize = 64 << 20;

/// A hash of all that decides a chunk.
#[derive(Default)]
pub(crate) struct Identity(XxHash3_128);

impl Identity {
    pub fn add(&mut self, bytes: &[u8]) {
        self.0.write(bytes);
    }

    pub fn add_numbers(&mut self, numbers: &[usize]) {
        numbers.iter().for_each(|number| self.add(&number.to_le_bytes()));
    }

    pub fn finish(&self) -> u128 {
        self.0.finish_128()
    }

    /// If all segments are patterns, and some are more than a constant.
    pub(super) fn of_patterns(segments: &[Segment]) -> Option<u128> {
        let columns = || segments.iter().filter_map(|segment| segment.column.as_ref());
        let is_constant = |column: &Column| matches!(column, Column::Pattern(pattern) if pattern.is_constant());
        if columns().any(|column| !matches!(column, Column::Pattern(_))) || columns().all(is_constant) {
            return None;
        }
        let mut identity = Self::default();
        for Segment { rows, column } in segments {
            let Some(Column::Pattern(pattern)) = column else {
                identity.add_numbers(&[*rows, 0]);
                continue;
            };
            let values = &pattern.values;
            identity.add_numbers(&[*rows, pattern.repeat, values.len(), values.null_count()]);
            identity.add(values.data_type().to_string().as_bytes());
            values
                .nulls()
                .iter()
                .flat_map(|it| it.valid_slices())
                .for_each(|(start, end)| identity.add_numbers(&[start, end]));
            match byte_arrays(values) {
                Some(arrays) => {
                    identity.add(arrays.offsets().inner().inner());
                    identity.add(arrays.value_data());
                }
                None => identity.add(&fixed_width_bytes(values).0),
            }
        }
        Some(identity.finish())
    }
}

/// A chunk, which is locked while it is being encoded.
type Slot = Arc<Mutex<Option<Arc<Chunk>>>>;

/// The identity, size and slot of each chunk, the last used first.
#[derive(Default)]
pub(super) struct Remembered(Mutex<VecDeque<(u128, usize, Slot)>>);

impl Remembered {
    /// A thread that needs a chunk which another is encoding waits for it.
    pub fn get_or_encode(&self, identity: u128, encode: impl FnOnce() -> Result<Chunk>) -> Result<Arc<Chunk>> {
        let entries = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = {
            let mut entries = entries();
            let known = entries.iter().position(|entry| entry.0 == identity).and_then(|place| entries.remove(place));
            entries.truncate(MOST_CHUNKS - 1);
            entries.push_front_mut(known.unwrap_or((identity, 0, Slot::default()))).2.clone()
        };
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(chunk) = &*slot {
            return Ok(chunk.clone());
        }
        let chunk = slot.insert(Arc::new(encode()?)).clone();
        let mut total = 0;
        entries().retain_mut(|(known, bytes, _)| {
            if *known == identity {
                *bytes = chunk.pages.iter().map(|(page, _)| page.buffer().len()).sum();
            }
            total += *bytes;
            total <= MOST_BYTES || *known == identity
        });
        Ok(chunk)
    }
}
