//! Chunks that list their values once and refer to them by index.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, UInt16Type};
use arrow_array::{Array, ArrayRef, UInt32Array};
use arrow_buffer::ScalarBuffer;
use arrow_select::take::take;
use parquet::basic::Encoding;

use super::levels::levels;
use super::pages::{Pages, compress, sample};
use super::plain::{byte_arrays, fixed_width_bytes, join, put_byte_arrays};
use super::statistics::{Extremes, extremes};
use super::{Chunk, Presence, Segment, dense, hybrid};
use crate::{Column, ColumnType, Packed, Pattern, Result, cast};

/// Runs are written as such if they are this long on average.
const SHORTEST_RUN: usize = 8;
/// Codes are at hand one by one, so their runs must be longer to pay.
const SHORTEST_RUN_OF_CODES: usize = 100;
/// A list of values in which this many in a row differ is taken to have no repeats.
const PROBED_VALUES: usize = 1 << 15;
/// Fewer floats than this are compressed sooner than their levels are found.
const FEWEST_FLOATS: usize = 1 << 16;
/// Packed integers are compressed only if that leaves no more than this share of their size.
const WORTHWHILE_COMPRESSION: f64 = 0.88;

pub(super) struct Dictionary {
    values: ArrayRef,
    /// One index for each row that is not NULL.
    indices: Indices,
}

enum Indices {
    /// An index, and how many rows have it.
    Runs(Vec<(u32, usize)>),
    Each(Vec<u32>),
    /// Packed integers, and the one that stands for index 0.
    Codes(ScalarBuffer<u16>, u32),
}

impl Indices {
    fn of_codes(codes: ScalarBuffer<u16>, base: u32) -> Self {
        let changes =
            |codes: &[u16]| codes.iter().zip(&codes[1..]).map(|(a, b)| u32::from(a != b)).sum::<u32>() as usize;
        let is_in_runs = |codes: &[u16]| changes(codes) * SHORTEST_RUN_OF_CODES < codes.len();
        if !is_in_runs(&sample(&codes, 1)) || !is_in_runs(&codes) {
            return Self::Codes(codes, base);
        }
        let (mut runs, mut rest) = (Vec::new(), &codes[..]);
        while let Some(&code) = rest.first() {
            let is_alike = |block: &&[u16; 32]| block.iter().fold(0, |bits, next| bits | (next ^ code)) == 0;
            let alike = 32 * rest.as_chunks().0.iter().take_while(is_alike).count();
            let length = alike + rest[alike..].iter().take_while(|&&next| next == code).count();
            runs.push((u32::from(code) - base, length));
            rest = &rest[length..];
        }
        Self::Runs(runs)
    }
}

impl Dictionary {
    /// The dictionary of a chunk that holds some value, if it would pay.
    pub fn of(segments: &[Segment], stored: ColumnType) -> Result<Option<Self>> {
        let (mut patterns, mut packed, mut plain) = (Vec::new(), Vec::new(), Vec::new());
        for segment in segments {
            match &segment.column {
                None => {}
                Some(Column::Pattern(pattern)) => patterns.push((pattern.clone(), segment.rows)),
                Some(Column::Packed(column)) => packed.push(column),
                Some(Column::Plain(values)) if stored == ColumnType::Text => {
                    patterns.push((Pattern { values: values.clone(), repeat: 1 }, segment.rows));
                }
                Some(Column::Plain(values)) => plain.push(values),
            }
        }
        match (patterns.is_empty(), packed.is_empty(), plain.is_empty()) {
            (false, true, true) => Self::of_patterns(&patterns, stored),
            (true, false, true) => Self::of_packed(&packed, stored),
            (true, true, false) if stored.arrow().is_floating() => Self::of_floats(&plain, stored),
            _ => Ok(None),
        }
    }

    fn of_patterns(patterns: &[(Pattern, usize)], stored: ColumnType) -> Result<Option<Self>> {
        // Only values that rows really hold are listed, which keeps the statistics exact.
        let used = |(pattern, rows): &(Pattern, usize)| pattern.values.len().min(pattern.runs(*rows).len());
        // Slices that take turns, as the bands of a grid do, have the same values, which are listed once.
        let (mut parts, mut offsets, mut total) = (Vec::new(), foldhash::HashMap::default(), 0);
        let identity = |part: &(Pattern, usize)| (Arc::as_ptr(&part.0.values).cast::<()>(), used(part));
        for part in patterns {
            if let Entry::Vacant(offset) = offsets.entry(identity(part)) {
                parts.push(cast(&part.0.values.slice(0, used(part)), stored)?);
                total = *offset.insert(total) + used(part);
            }
        }
        let listed = join(&parts, stored)?;
        let rows: usize = patterns.iter().map(|(_, rows)| rows).sum();
        let Some((firsts, index_of)) = distinct(&listed, rows.div_ceil(2)) else { return Ok(None) };

        let as_runs = rows >= SHORTEST_RUN * patterns.iter().map(|(it, rows)| it.runs(*rows).len()).sum::<usize>();
        let (mut runs, mut each) = (Vec::new(), Vec::with_capacity(if as_runs { 0 } else { rows }));
        for part in patterns {
            let offset = offsets[&identity(part)];
            for (place, count) in part.0.runs(part.1) {
                match index_of[offset + place] {
                    None => {}
                    Some(index) if as_runs => runs.push((index, count)),
                    Some(index) => each.extend(std::iter::repeat_n(index, count)),
                }
            }
        }
        let indices = if as_runs { Indices::Runs(runs) } else { Indices::Each(each) };
        Ok(Some(Self { values: take(&listed, &UInt32Array::from(firsts), None)?, indices }))
    }

    /// The integers already are indices into the list of all that lie between their extremes.
    fn of_packed(columns: &[&Packed], stored: ColumnType) -> Result<Option<Self>> {
        let rows: usize = columns.iter().map(|column| column.codes.len() - column.codes.null_count()).sum();
        let (mut parts, mut entries) = (Vec::with_capacity(columns.len()), 0);
        for column in columns {
            let codes = dense(&column.codes)?.as_primitive::<UInt16Type>().values().clone();
            let Some((min, max)) = extremes(&codes, |code| code) else { continue };
            entries += usize::from(max - min) + 1;
            if entries * rows_per_entry(stored) > rows {
                return Ok(None);
            }
            parts.push((codes, u32::from(min)..u32::from(max) + 1, &column.unpack));
        }
        let lists = parts.iter().map(|(_, range, unpack)| {
            cast(&unpack(&range.clone().map(|code| code as u16).collect::<Vec<_>>()), stored)
        });
        let values = join(&lists.collect::<Result<Vec<_>>>()?, stored)?;
        if let [(codes, range, _)] = &parts[..] {
            return Ok(Some(Self { values, indices: Indices::of_codes(codes.clone(), range.start) }));
        }
        let (mut each, mut offset) = (Vec::with_capacity(rows), 0);
        for (codes, range, _) in &parts {
            each.extend(codes.iter().map(|code| offset + u32::from(*code) - range.start));
            offset += range.len() as u32;
        }
        Ok(Some(Self { values, indices: Indices::Each(each) }))
    }

    fn of_floats(columns: &[&ArrayRef], stored: ColumnType) -> Result<Option<Self>> {
        let rows: usize = columns.iter().map(|column| column.len() - column.null_count()).sum();
        if rows < FEWEST_FLOATS {
            return Ok(None);
        }
        let parts = columns.iter().map(|column| cast(&dense(column)?, stored)).collect::<Result<Vec<_>>>()?;
        let mut extremes = Extremes::new(stored);
        parts.iter().for_each(|part| extremes.add_bytes(&fixed_width_bytes(part).0));
        let Some(range) = extremes.finite_range() else { return Ok(None) };
        let found = if stored == ColumnType::Float32 {
            levels::<Float32Type>(&parts, range)
        } else {
            levels::<Float64Type>(&parts, range)
        };
        let found = found.filter(|(values, _)| values.len() * rows_per_entry(stored) <= rows);
        Ok(found.map(|(values, codes)| Self { values, indices: Indices::Codes(codes.into(), 0) }))
    }

    pub fn encode(self, stored: ColumnType, presence: &Presence) -> Result<Chunk> {
        let tight = hybrid::bits_for(self.values.len() as u32 - 1);
        // zstd finds little to save in values that straddle bytes.
        let aligned = tight.next_power_of_two();
        let compressed = match &self.indices {
            Indices::Codes(codes, base) => compression_pays(codes, *base, tight, aligned)?,
            Indices::Runs(runs) => runs.len() > 1,
            Indices::Each(_) => true,
        };
        let width = if compressed { aligned } else { tight };
        let (listed, extremes) = plain_bytes(&self.values, stored);
        let (mut indices, mut run) = (self.indices, 0);
        let pages = Pages::new(compressed).with_dictionary(listed, self.values.len())?;
        let pages = pages.with_data(presence, Encoding::RLE_DICTIONARY, |out, range| {
            out.push(width as u8);
            match &mut indices {
                Indices::Codes(codes, base) => hybrid::put_values(out, &codes[range], *base, width),
                Indices::Each(each) => hybrid::put_values(out, &each[range], 0, width),
                Indices::Runs(runs) => {
                    let mut wanted = range.len();
                    while wanted > 0 {
                        let (index, left) = &mut runs[run];
                        let count = wanted.min(*left);
                        hybrid::put_run(out, *index, count, width);
                        (wanted, *left) = (wanted - count, *left - count);
                        run += usize::from(*left == 0);
                    }
                }
            }
            Ok(())
        })?;
        Ok(pages.into_chunk(presence, extremes))
    }
}

/// The rows that pay for an entry. Written plainly, a float takes about 2 bytes after compression and a double about 6.
fn rows_per_entry(stored: ColumnType) -> usize {
    if stored == ColumnType::Float64 { 2 } else { 6 }
}

/// Whether the codes are much smaller compressed at the `aligned` width than bare at the `tight` one.
fn compression_pays(codes: &[u16], base: u32, tight: usize, aligned: usize) -> Result<bool> {
    let sample = sample(codes, 1);
    let mut bytes = Vec::new();
    hybrid::put_values(&mut bytes, &sample, base, aligned);
    Ok((8 * compress(&bytes)?.len()) as f64 <= WORTHWHILE_COMPRESSION * (sample.len() * tight) as f64)
}

/// Where each distinct value first stands, and for each value that is not NULL, which of those it is.
/// Gives up when there are more than `most`.
fn distinct(values: &ArrayRef, most: usize) -> Option<(Vec<u32>, Vec<Option<u32>>)> {
    let arrays = byte_arrays(values);
    let (bytes, width) = if arrays.is_some() { Default::default() } else { fixed_width_bytes(values) };
    let (mut firsts, mut index_of) = (Vec::new(), Vec::with_capacity(values.len().min(PROBED_VALUES)));
    let mut seen = foldhash::HashMap::<&[u8], u32>::default();
    for place in 0..values.len() {
        let value = arrays.as_ref().map_or_else(|| &bytes[place * width..][..width], |arrays| arrays.value(place));
        index_of.push(values.is_valid(place).then(|| {
            *seen.entry(value).or_insert_with(|| {
                firsts.push(place as u32);
                firsts.len() as u32 - 1
            })
        }));
        // Where the first of many values all differ, the rest will too.
        if firsts.len() > most || (firsts.len() == PROBED_VALUES && place < PROBED_VALUES && values.len() > most) {
            return None;
        }
    }
    Some((firsts, index_of))
}

fn plain_bytes(values: &ArrayRef, stored: ColumnType) -> (Vec<u8>, Extremes) {
    let (mut bytes, mut extremes) = (Vec::new(), Extremes::new(stored));
    if let Some(arrays) = byte_arrays(values) {
        put_byte_arrays(&mut bytes, &arrays);
        return (bytes, Extremes::of_byte_arrays(&arrays, stored));
    }
    bytes.extend_from_slice(&fixed_width_bytes(values).0);
    extremes.add_bytes(&bytes);
    (bytes, extremes)
}
