//! Chunks that spell out every value.

use arrow_array::{Array, ArrayRef, new_empty_array};
use arrow_buffer::Buffer;
use arrow_select::concat::concat;
use multiversion::multiversion;
use parquet::basic::Encoding;

use super::pages::{Pages, compress, sample};
use super::{Chunk, Presence, Segment, dense, statistics};
use crate::{ColumnType, Result, cast};

/// Encodes numbers or timestamps; with no segments, a chunk of NULLs of any type.
pub(super) fn encode(segments: &[Segment], stored: ColumnType, presence: &Presence) -> Result<Chunk> {
    let mut parts = Vec::with_capacity(segments.len());
    for segment in segments {
        if let Some(column) = &segment.column {
            parts.push(cast(&dense(&column.expand(segment.rows)?)?, stored)?);
        }
    }
    let values = join(&parts, stored)?;
    let statistics = statistics::of(&values, presence.nulls());
    if values.is_empty() {
        return Pages::new(false).finish(presence, Encoding::PLAIN, statistics, |_, _| {});
    }
    let (bytes, width) = fixed_width_bytes(&values);
    let split = values.data_type().is_floating() && splitting_pays(&bytes, width)?;
    let encoding = if split { Encoding::BYTE_STREAM_SPLIT } else { Encoding::PLAIN };
    Pages::new(true).finish(presence, encoding, statistics, |out, range| {
        let bytes = &bytes[range.start * width..range.end * width];
        if split { put_split(out, bytes, width) } else { out.extend_from_slice(bytes) }
    })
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
#[multiversion(targets("x86_64+avx2+bmi2"))]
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
