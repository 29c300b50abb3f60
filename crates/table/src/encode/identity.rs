//! Recognises the chunks that many row groups have, such as those of the latitudes.

use twox_hash::XxHash3_128;

use super::arrays::{as_byte_arrays, fixed_width_bytes};
use super::segment::Segment;
use crate::{Column, Pattern};

/// Hashes all that decides the content of a chunk. The hash is the chunk's identity.
#[derive(Default)]
pub(crate) struct IdentityHasher(XxHash3_128);

impl IdentityHasher {
    pub fn add_bytes(&mut self, bytes: &[u8]) {
        self.0.write(bytes);
    }

    pub fn add_numbers(&mut self, numbers: &[usize]) {
        for number in numbers {
            self.add_bytes(&number.to_le_bytes());
        }
    }

    pub fn finish(&self) -> u128 {
        self.0.finish_128()
    }

    pub fn add_pattern(&mut self, pattern: &Pattern, rows: usize) {
        let values = &pattern.values;
        self.add_numbers(&[rows, pattern.repeat, values.len(), values.null_count()]);
        self.add_bytes(values.data_type().to_string().as_bytes());
        if let Some(nulls) = values.nulls() {
            for (start, end) in nulls.valid_slices() {
                self.add_numbers(&[start, end]);
            }
        }

        if let Some(byte_arrays) = as_byte_arrays(values) {
            self.add_bytes(byte_arrays.offsets().inner().inner());
            self.add_bytes(byte_arrays.value_data());
        } else {
            self.add_bytes(&fixed_width_bytes(values));
        }
    }
}

/// The identity of a chunk whose columns are all patterns, and not all constants.
pub(super) fn of_patterns(segments: &[Segment]) -> Option<u128> {
    let mut is_constant = true;
    for column in segments.iter().filter_map(|segment| segment.column.as_ref()) {
        let Column::Pattern(pattern) = column else { return None };
        is_constant &= pattern.is_constant();
    }
    if is_constant {
        return None;
    }

    let mut hasher = IdentityHasher::default();
    for segment in segments {
        match &segment.column {
            Some(Column::Pattern(pattern)) => hasher.add_pattern(pattern, segment.rows),
            // No pattern has a repeat of 0, so that marks absent rows.
            _ => hasher.add_numbers(&[segment.rows, 0]),
        }
    }
    Some(hasher.finish())
}
