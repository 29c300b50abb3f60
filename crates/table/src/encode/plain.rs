//! Column chunks that spell out every value, in the `PLAIN` or the `BYTE_STREAM_SPLIT` encoding.

use arrow_array::{Array, ArrayRef, BinaryArray};
use arrow_buffer::Buffer;
use multiversion::multiversion;
use parquet::basic::Encoding;

use super::arrays::{as_byte_arrays, concat, drop_nulls, fixed_width_bytes};
use super::pages::{Chunk, ChunkBuilder, Compression, PAGE_ROWS, PageLimit, WORTHWHILE_COMPRESSION, compress, sample};
use super::segment::{Segment, Validity};
use super::statistics::MinMax;
use crate::{Column, ColumnType, Result, cast};

/// The encoding is chosen on this many segments.
const SAMPLED_SEGMENTS: usize = 4;

/// Encodes a chunk of any type in which every row is NULL.
pub(super) fn encode_nulls(stored: ColumnType, validity: &Validity) -> Result<Chunk> {
    let mut builder = ChunkBuilder::new(validity, Compression::None);
    builder.add_data_pages(Encoding::PLAIN, PAGE_ROWS, |_, _| Ok(()))?;
    Ok(builder.finish(MinMax::new(stored)))
}

/// Encodes numbers or timestamps, of which there is at least one.
///
/// Segments are expanded as the pages need them, so that their values never leave the processor's cache.
pub(super) fn encode_fixed_width(
    segments: &[Segment],
    stored: ColumnType,
    validity: &Validity,
    allows_byte_stream_split: bool,
    page_limit: PageLimit,
) -> Result<Chunk> {
    let width = stored.arrow().primitive_width().expect("text is encoded apart");
    let segments = segments_with_values(segments);
    let spacing = segments.len().div_ceil(SAMPLED_SEGMENTS);
    let sampled = segments.iter().step_by(spacing).map(|segment| values_of(segment, stored));
    let sampled = sampled.collect::<Result<Vec<_>>>()?;

    let may_split = allows_byte_stream_split && stored.arrow().is_floating();
    let is_split = may_split && splitting_pays(&concat(&sampled, stored)?, width)?;
    let encoding = if is_split { Encoding::BYTE_STREAM_SPLIT } else { Encoding::PLAIN };

    // Patterns are encoded once for many row groups, so compressing them always pays.
    let has_patterns = segments.iter().any(|segment| matches!(segment.column, Some(Column::Pattern(_))));
    let has_many_floats = stored.arrow().is_floating() && validity.rows >= PAGE_ROWS;
    let may_stay_bare = has_many_floats && !allows_byte_stream_split;
    let compression = if has_patterns {
        Compression::Thorough
    } else if !may_stay_bare || compression_pays(&sampled, width)? {
        Compression::Quick
    } else {
        Compression::None
    };

    let arrays = segments.iter().enumerate().map(|(index, segment)| {
        if index % spacing == 0 { Ok(sampled[index / spacing].clone()) } else { values_of(segment, stored) }
    });
    let mut values = ValueBytes { arrays, current: Buffer::default(), offset: 0, joined: Vec::new() };
    let mut min_max = MinMax::new(stored);
    let mut builder = ChunkBuilder::new(validity, compression);
    builder.add_data_pages(encoding, page_limit.rows(width), |out, range| {
        let bytes = values.next_bytes(range.len() * width)?;
        min_max.add_plain(bytes);
        if is_split {
            put_byte_stream_split(out, bytes, width);
        } else {
            out.extend_from_slice(bytes);
        }
        Ok(())
    })?;
    Ok(builder.finish(min_max))
}

/// Encodes texts or geometries.
pub(super) fn encode_byte_arrays(
    segments: &[Segment],
    stored: ColumnType,
    validity: &Validity,
    page_limit: PageLimit,
) -> Result<Chunk> {
    let arrays = segments_with_values(segments).into_iter().map(|segment| values_of(segment, stored));
    let values = concat(&arrays.collect::<Result<Vec<_>>>()?, stored)?;
    let values = as_byte_arrays(&values).expect("they were cast");

    let longest = values.offsets().lengths().max().unwrap_or(0);
    let mut builder = ChunkBuilder::new(validity, Compression::Quick);
    builder.add_data_pages(Encoding::PLAIN, page_limit.rows(size_of::<u32>() + longest), |out, range| {
        put_byte_arrays(out, &values.slice(range.start, range.len()));
        Ok(())
    })?;
    Ok(builder.finish(MinMax::of_byte_arrays(&values, stored)))
}

/// Appends each value after its length.
pub(super) fn put_byte_arrays(out: &mut Vec<u8>, values: &BinaryArray) {
    let offsets = values.value_offsets();
    let value_bytes = (offsets[values.len()] - offsets[0]) as usize;
    out.reserve(size_of::<u32>() * values.len() + value_bytes);
    for value in values.iter().flatten() {
        out.extend_from_slice(&(value.len() as u32).to_le_bytes());
        out.extend_from_slice(value);
    }
}

fn segments_with_values(segments: &[Segment]) -> Vec<&Segment> {
    segments.iter().filter(|segment| segment.column.is_some()).collect()
}

/// The values of a segment that are not NULL, in their stored type.
fn values_of(segment: &Segment, stored: ColumnType) -> Result<ArrayRef> {
    let column = segment.column.as_ref().expect("absent segments are left out");
    let values = drop_nulls(&column.expand(segment.rows)?)?;
    cast(&values, stored)
}

/// Reads the memory of a sequence of arrays as one stream of bytes.
struct ValueBytes<I> {
    arrays: I,
    /// The memory of the array that is being read.
    current: Buffer,
    /// How much of that has been read.
    offset: usize,
    /// Holds a read that spans several arrays.
    joined: Vec<u8>,
}

impl<I: Iterator<Item = Result<ArrayRef>>> ValueBytes<I> {
    /// The next `length` bytes. They are copied only if they span several arrays.
    fn next_bytes(&mut self, length: usize) -> Result<&[u8]> {
        self.joined.clear();
        while self.joined.len() + self.current.len() - self.offset < length {
            self.joined.extend_from_slice(&self.current[self.offset..]);
            let array = self.arrays.next().expect("the segments hold the values")?;
            self.current = fixed_width_bytes(&array);
            self.offset = 0;
        }

        let start = self.offset;
        self.offset += length - self.joined.len();
        let last_part = &self.current[start..self.offset];
        if self.joined.is_empty() {
            return Ok(last_part);
        }
        self.joined.extend_from_slice(last_part);
        Ok(&self.joined)
    }
}

/// The low bits of floats that come from arithmetic are noise, which zstd takes long over and cannot shrink.
fn compression_pays(arrays: &[ArrayRef], width: usize) -> Result<bool> {
    let bytes: Vec<u8> = arrays.iter().flat_map(|array| sample(&fixed_width_bytes(array), width)).collect();
    Ok(compress(&bytes)?.len() as f64 <= WORTHWHILE_COMPRESSION * bytes.len() as f64)
}

/// Smooth fields compress best byte by byte; a few values that recur compress best whole.
fn splitting_pays(values: &ArrayRef, width: usize) -> Result<bool> {
    let whole = sample(&fixed_width_bytes(values), width);
    let mut split = Vec::new();
    put_byte_stream_split(&mut split, &whole, width);
    Ok(compress(&split)?.len() < compress(&whole)?.len())
}

/// Appends the first byte of every value, then the second, and so on. Values are `width` bytes wide: 4 or 8.
#[multiversion(targets("x86_64+avx512bw+avx512dq+avx512vl+bmi2", "x86_64+avx2+bmi2"))]
fn put_byte_stream_split(out: &mut Vec<u8>, bytes: &[u8], width: usize) {
    macro_rules! put_streams {
        ($type:ty) => {
            for shift in (0..<$type>::BITS).step_by(8) {
                out.extend(bytes.as_chunks().0.iter().map(|value| (<$type>::from_le_bytes(*value) >> shift) as u8));
            }
        };
    }
    out.reserve(bytes.len());
    if width == size_of::<u32>() { put_streams!(u32) } else { put_streams!(u64) }
}
