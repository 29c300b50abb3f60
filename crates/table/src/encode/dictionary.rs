//! Column chunks that list their values once and refer to them by index, in the `RLE_DICTIONARY` encoding.

use std::collections::hash_map::Entry;
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt16Type;
use arrow_array::{Array, ArrayRef, UInt32Array};
use arrow_buffer::ScalarBuffer;
use arrow_select::take::take;
use parquet::basic::Encoding;

use super::arrays::{as_byte_arrays, concat, drop_nulls, fixed_width_bytes, value_width};
use super::hybrid;
use super::indices::Indices;
use super::pages::{Chunk, ChunkBuilder, Compression, PAGE_ROWS};
use super::plain::put_byte_arrays;
use super::quantized::{MIN_FLOATS, Quantized};
use super::segment::{Segment, Validity};
use super::statistics::{MinMax, min_max_by_key};
use crate::column::Run;
use crate::{Column, ColumnType, Packed, Pattern, Result, Unpack, cast};

/// The runs of patterns are written as such if they are this long on average.
const MIN_RUN: usize = 8;
/// A list is taken to have few repeats if, among so many of its first values, more than so many differ.
const PROBED_VALUES: usize = 1 << 15;
const MOST_DISTINCT_IN_PROBE: usize = PROBED_VALUES / 4 * 3;

pub(super) struct Dictionary {
    values: ArrayRef,
    indices: Indices,
}

/// A segment that holds a pattern.
struct PatternSegment {
    pattern: Pattern,
    rows: usize,
}

/// The codes of a packed segment that are not NULL.
struct PackedSegment<'a> {
    codes: ScalarBuffer<u16>,
    /// From the least code to the greatest.
    range: RangeInclusive<u16>,
    unpack: &'a Unpack,
}

impl Dictionary {
    /// The dictionary of a chunk that holds some value, if its segments have one form and a dictionary would pay.
    pub fn of(segments: &[Segment], stored: ColumnType) -> Result<Option<Self>> {
        let mut patterns = Vec::new();
        let mut packed = Vec::new();
        let mut plain = Vec::new();
        for &Segment { rows, ref column } in segments {
            match column {
                None => {}
                Some(Column::Pattern(pattern)) => patterns.push(PatternSegment { pattern: pattern.clone(), rows }),
                Some(Column::Packed(column)) => packed.push(column),
                // Texts often repeat, so they are searched for distinct values as patterns are.
                Some(Column::Plain(values)) if stored == ColumnType::Text => {
                    patterns.push(PatternSegment { pattern: Pattern { values: values.clone(), repeat: 1 }, rows });
                }
                Some(Column::Plain(values)) => plain.push(values),
            }
        }

        if packed.is_empty() && plain.is_empty() {
            Self::of_patterns(&patterns, stored)
        } else if patterns.is_empty() && plain.is_empty() {
            Self::of_packed(&packed, stored)
        } else if patterns.is_empty() && packed.is_empty() && stored.arrow().is_floating() {
            Self::of_floats(&plain, stored)
        } else {
            Ok(None)
        }
    }

    /// About the size of its page.
    pub fn page_bytes(&self) -> usize {
        self.values.to_data().get_slice_memory_size().unwrap_or(usize::MAX)
    }

    pub fn encode(mut self, stored: ColumnType, validity: &Validity) -> Result<Chunk> {
        let tight_width = hybrid::bits_for(self.values.len() as u32 - 1);
        // zstd finds little to save in values that straddle bytes.
        let aligned_width = tight_width.next_power_of_two();
        let is_compressed = self.indices.compression_pays(tight_width, aligned_width)?;
        let (compression, width) =
            if is_compressed { (Compression::Quick, aligned_width) } else { (Compression::None, tight_width) };

        let (plain_values, min_max) = encode_values(&self.values, stored);
        let mut builder = ChunkBuilder::new(validity, compression);
        builder.add_dictionary_page(plain_values, self.values.len())?;
        builder.add_data_pages(Encoding::RLE_DICTIONARY, PAGE_ROWS, |out, range| {
            self.indices.put_page(out, range, width);
            Ok(())
        })?;
        Ok(builder.finish(min_max))
    }

    fn of_patterns(segments: &[PatternSegment], stored: ColumnType) -> Result<Option<Self>> {
        let rows: usize = segments.iter().map(|segment| segment.rows).sum();
        let listed = PatternValues::of(segments, stored)?;
        let Some(distinct) = Distinct::of(&listed.values, rows.div_ceil(2)) else { return Ok(None) };

        let run_count: usize = segments.iter().map(|segment| segment.runs().len()).sum();
        let keeps_runs = rows >= MIN_RUN * run_count;
        let mut runs = Vec::new();
        let mut each = Vec::with_capacity(if keeps_runs { 0 } else { rows });
        for (segment, offset) in segments.iter().zip(listed.offsets) {
            for run in segment.runs() {
                let Some(index) = distinct.indices[offset + run.index] else { continue };
                if keeps_runs {
                    runs.push(Run { index: index as usize, rows: run.rows });
                } else {
                    each.extend(std::iter::repeat_n(index, run.rows));
                }
            }
        }

        let values = take(&listed.values, &UInt32Array::from(distinct.first_positions), None)?;
        let indices = if keeps_runs { Indices::of_runs(runs) } else { Indices::Each(each) };
        Ok(Some(Self { values, indices }))
    }

    /// Lists the values of all codes from each segment's least to its greatest, so that the codes serve as indices.
    fn of_packed(columns: &[&Packed], stored: ColumnType) -> Result<Option<Self>> {
        let rows: usize = columns.iter().map(|column| column.codes.len() - column.codes.null_count()).sum();
        let mut segments = Vec::with_capacity(columns.len());
        let mut entries = 0;
        for column in columns {
            let Some(segment) = PackedSegment::of(column)? else { continue };
            entries += segment.range.len();
            if !dictionary_pays(entries, rows, stored) {
                return Ok(None);
            }
            segments.push(segment);
        }

        let lists = segments.iter().map(|segment| segment.values_in_range(stored));
        let values = concat(&lists.collect::<Result<Vec<_>>>()?, stored)?;
        if let [only] = &segments[..] {
            return Ok(Some(Self { values, indices: Indices::of_codes(only.codes.clone(), only.base()) }));
        }

        let mut each = Vec::with_capacity(rows);
        let mut offset = 0;
        for segment in &segments {
            let base = segment.base();
            each.extend(segment.codes.iter().map(|&code| offset + u32::from(code) - base));
            offset += segment.range.len() as u32;
        }
        Ok(Some(Self { values, indices: Indices::Each(each) }))
    }

    /// Floats have a dictionary only if they were once packed integers.
    fn of_floats(columns: &[&ArrayRef], stored: ColumnType) -> Result<Option<Self>> {
        let rows: usize = columns.iter().map(|column| column.len() - column.null_count()).sum();
        if rows < MIN_FLOATS {
            return Ok(None);
        }

        let arrays = columns.iter().map(|column| cast(&drop_nulls(column)?, stored)).collect::<Result<Vec<_>>>()?;
        match Quantized::of(&arrays, stored) {
            Some(Quantized { values, codes }) if dictionary_pays(values.len(), rows, stored) => {
                Ok(Some(Self { values, indices: Indices::Codes { codes: codes.into(), base: 0 } }))
            }
            _ => Ok(None),
        }
    }
}

impl PatternSegment {
    fn runs(&self) -> impl ExactSizeIterator<Item = Run> {
        self.pattern.runs(self.rows)
    }
}

impl<'a> PackedSegment<'a> {
    /// It is `None` if all codes are NULL.
    fn of(column: &'a Packed) -> Result<Option<Self>> {
        let codes = drop_nulls(&column.codes)?.as_primitive::<UInt16Type>().values().clone();
        let Some((min, max)) = min_max_by_key(&codes, |code| code) else { return Ok(None) };
        Ok(Some(Self { codes, range: min..=max, unpack: &column.unpack }))
    }

    /// The least code.
    fn base(&self) -> u32 {
        u32::from(*self.range.start())
    }

    fn values_in_range(&self, stored: ColumnType) -> Result<ArrayRef> {
        let codes: Vec<u16> = self.range.clone().collect();
        cast(&(self.unpack)(&codes), stored)
    }
}

/// The values of several patterns in one list.
struct PatternValues {
    values: ArrayRef,
    /// For each segment, where the values of its pattern start.
    offsets: Vec<usize>,
}

impl PatternValues {
    fn of(segments: &[PatternSegment], stored: ColumnType) -> Result<Self> {
        let mut arrays = Vec::new();
        let mut length = 0;
        let mut offsets = Vec::with_capacity(segments.len());
        // Batches that take turns, as the bands of a grid do, have the same array of values, which is listed once.
        let mut offset_by_array = foldhash::HashMap::default();
        for segment in segments {
            let values = &segment.pattern.values;
            // Only values that rows really hold are listed, which keeps the statistics exact.
            let used = values.len().min(segment.runs().len());
            let address = Arc::as_ptr(values).cast::<()>();
            match offset_by_array.entry((address, used)) {
                Entry::Occupied(known) => offsets.push(*known.get()),
                Entry::Vacant(new) => {
                    new.insert(length);
                    offsets.push(length);
                    arrays.push(cast(&values.slice(0, used), stored)?);
                    length += used;
                }
            }
        }
        Ok(Self { values: concat(&arrays, stored)?, offsets })
    }
}

/// The distinct values of an array.
struct Distinct {
    /// Where each of them first stands in the array.
    first_positions: Vec<u32>,
    /// For each value of the array that is not NULL, which of them it is.
    indices: Vec<Option<u32>>,
}

impl Distinct {
    /// Gives up when there are more than `limit`.
    fn of(values: &ArrayRef, limit: usize) -> Option<Self> {
        if let Some(byte_arrays) = as_byte_arrays(values) {
            return Self::by_bytes(values, limit, |position| byte_arrays.value(position));
        }
        let bytes = fixed_width_bytes(values);
        let width = value_width(values);
        Self::by_bytes(values, limit, |position| &bytes[position * width..][..width])
    }

    fn by_bytes<'a>(values: &ArrayRef, limit: usize, bytes_at: impl Fn(usize) -> &'a [u8]) -> Option<Self> {
        let mut first_positions = Vec::new();
        let mut indices = Vec::with_capacity(values.len().min(PROBED_VALUES));
        let mut index_by_bytes = foldhash::HashMap::default();
        for position in 0..values.len() {
            if values.is_null(position) {
                indices.push(None);
                continue;
            }
            let new_index = first_positions.len() as u32;
            let index = *index_by_bytes.entry(bytes_at(position)).or_insert(new_index);
            if index == new_index {
                first_positions.push(position as u32);
            }
            indices.push(Some(index));

            let has_few_repeats = first_positions.len() > MOST_DISTINCT_IN_PROBE && position < PROBED_VALUES;
            if first_positions.len() > limit || (has_few_repeats && values.len() > limit) {
                return None;
            }
        }
        Some(Self { first_positions, indices })
    }
}

/// Whether `rows` pay for `entries`. Written plainly, a float takes about 2 bytes compressed and a double about 6.
fn dictionary_pays(entries: usize, rows: usize, stored: ColumnType) -> bool {
    let rows_per_entry = if stored == ColumnType::Float64 { 2 } else { 6 };
    entries * rows_per_entry <= rows
}

/// The values of a dictionary in the `PLAIN` encoding, and the least and greatest of them.
fn encode_values(values: &ArrayRef, stored: ColumnType) -> (Vec<u8>, MinMax) {
    if let Some(byte_arrays) = as_byte_arrays(values) {
        let mut bytes = Vec::new();
        put_byte_arrays(&mut bytes, &byte_arrays);
        return (bytes, MinMax::of_byte_arrays(&byte_arrays, stored));
    }
    let bytes = fixed_width_bytes(values).to_vec();
    let mut min_max = MinMax::new(stored);
    min_max.add_plain(&bytes);
    (bytes, min_max)
}
