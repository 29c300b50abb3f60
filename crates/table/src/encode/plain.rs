//! Chunks that spell out every value.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryArray, new_empty_array};
use arrow_buffer::Buffer;
use arrow_select::concat::concat;
use multiversion::multiversion;
use parquet::basic::Encoding;

use super::pages::{Pages, compress, sample};
use super::statistics::Extremes;
use super::{Chunk, Presence, Segment, dense};
use crate::{ColumnType, Result, cast};

/// The encoding is chosen on this many segments.
const SAMPLED_SEGMENTS: usize = 4;

/// Encodes numbers or timestamps; with no segments, a chunk of NULLs of any type.
///
/// Segments are expanded as the pages need them, so that their values never leave the processor's cache.
pub(super) fn encode(segments: &[Segment], stored: ColumnType, presence: &Presence, may_split: bool) -> Result<Chunk> {
    let columns: Vec<_> =
        segments.iter().filter_map(|segment| Some((segment.column.as_ref()?, segment.rows))).collect();
    let expand = |index: usize| cast(&dense(&columns[index].0.expand(columns[index].1)?)?, stored);
    let mut extremes = Extremes::new(stored);
    if columns.is_empty() {
        let pages = Pages::new(false).with_data(presence, Encoding::PLAIN, |_, _| Ok(()))?;
        return Ok(pages.into_chunk(presence, extremes));
    }
    let spacing = columns.len().div_ceil(SAMPLED_SEGMENTS);
    let sampled = (0..columns.len()).step_by(spacing).map(expand).collect::<Result<Vec<_>>>()?;
    let (sample_bytes, width) = fixed_width_bytes(&join(&sampled, stored)?);
    let split = may_split && stored.arrow().is_floating() && splitting_pays(&sample_bytes, width)?;
    drop(sample_bytes);

    let mut parts =
        (0..columns.len()).map(|it| if it % spacing == 0 { Ok(sampled[it / spacing].clone()) } else { expand(it) });
    let (mut unwritten, mut joined) = (Buffer::default(), Vec::new());
    let encoding = if split { Encoding::BYTE_STREAM_SPLIT } else { Encoding::PLAIN };
    let pages = Pages::new(true).with_data(presence, encoding, |out, range| {
        let mut put = |bytes: &[u8]| {
            extremes.add_bytes(bytes);
            if split { put_split(out, bytes, width) } else { out.extend_from_slice(bytes) }
        };
        let length = range.len() * width;
        joined.clear();
        while joined.len() + unwritten.len() < length {
            joined.extend_from_slice(&unwritten);
            unwritten = fixed_width_bytes(&parts.next().expect("the segments hold the values")?).0;
        }
        let last = &unwritten[..length - joined.len()];
        if joined.is_empty() {
            put(last);
        } else {
            joined.extend_from_slice(last);
            put(&joined);
        }
        unwritten = unwritten.slice(last.len());
        Ok(())
    })?;
    Ok(pages.into_chunk(presence, extremes))
}

/// Encodes text or shapes.
pub(super) fn encode_byte_arrays(segments: &[Segment], stored: ColumnType, presence: &Presence) -> Result<Chunk> {
    let parts = segments.iter().filter_map(|segment| Some((segment.column.as_ref()?, segment.rows)));
    let parts = parts.map(|(column, rows)| cast(&dense(&column.expand(rows)?)?, stored));
    let values = byte_arrays(&join(&parts.collect::<Result<Vec<_>>>()?, stored)?).expect("they were cast");
    let pages = Pages::new(true).with_data(presence, Encoding::PLAIN, |out, range| {
        put_byte_arrays(out, &values.slice(range.start, range.len()));
        Ok(())
    })?;
    Ok(pages.into_chunk(presence, Extremes::of_byte_arrays(&values, stored)))
}

/// Text or shapes as bytes; `None` for other values.
pub(super) fn byte_arrays(values: &ArrayRef) -> Option<BinaryArray> {
    values.as_string_opt::<i32>().map(|texts| texts.clone().into()).or_else(|| values.as_binary_opt().cloned())
}

/// Appends each value after its length.
pub(super) fn put_byte_arrays(out: &mut Vec<u8>, values: &BinaryArray) {
    let offsets = values.value_offsets();
    out.reserve(size_of::<u32>() * values.len() + (offsets[values.len()] - offsets[0]) as usize);
    for value in values.iter().flatten() {
        out.extend_from_slice(&(value.len() as u32).to_le_bytes());
        out.extend_from_slice(value);
    }
}

/// The arrays one after another.
pub(super) fn join(parts: &[ArrayRef], kind: ColumnType) -> Result<ArrayRef> {
    if parts.is_empty() {
        return Ok(new_empty_array(&kind.arrow()));
    }
    Ok(concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
}

/// The memory of an array of numbers or timestamps, which is their plain encoding, and the size of each.
pub(super) fn fixed_width_bytes(values: &dyn Array) -> (Buffer, usize) {
    let width = values.data_type().primitive_width().expect("text is encoded apart");
    let data = values.to_data();
    (data.buffers()[0].slice_with_length(data.offset() * width, data.len() * width), width)
}

/// Smooth fields compress best byte by byte; a few values that recur compress best whole.
fn splitting_pays(bytes: &[u8], width: usize) -> Result<bool> {
    let whole = sample(bytes, width);
    let mut split = Vec::new();
    put_split(&mut split, &whole, width);
    Ok(compress(&split)?.len() < compress(&whole)?.len())
}

/// Appends the first byte of every value, then the second, and so on.
#[multiversion(targets("x86_64+avx512bw+avx512dq+avx512vl+bmi2", "x86_64+avx2+bmi2"))]
fn put_split(out: &mut Vec<u8>, bytes: &[u8], width: usize) {
    macro_rules! planes_of {
        ($type:ty) => {
            for shift in (0..<$type>::BITS).step_by(8) {
                out.extend(bytes.as_chunks().0.iter().map(|value| (<$type>::from_le_bytes(*value) >> shift) as u8));
            }
        };
    }
    out.reserve(bytes.len());
    if width == size_of::<u32>() { planes_of!(u32) } else { planes_of!(u64) }
}
