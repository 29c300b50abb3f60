//! Tells the chunks that many row groups have, such as those of the latitudes.

use twox_hash::XxHash3_128;

use super::Segment;
use super::plain::{byte_arrays, fixed_width_bytes};
use crate::Column;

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
