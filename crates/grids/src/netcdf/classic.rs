//! The numbers of a classic file, which are plain big-endian arrays.
//!
//! The library reads the header. It would decode the values one at a time, which takes as long as the rest of a load.

use std::ops::Range;

use arrow_array::ArrayRef;
use arrow_buffer::MutableBuffer;
use multiversion::multiversion;
use netcdf_reader::NcVariable;
use netcdf_reader::classic::data::compute_record_stride;
use store::Blob;
use table::ColumnType;

use super::failed;
use crate::error::content;
use crate::{Result, cf};

/// Stretches that are no further apart than this are read together,
const LARGEST_GAP: u64 = 8 << 10;
/// up to this many at once.
const STRETCHES_PER_READ: usize = 128;

pub(super) struct File {
    blob: Blob,
    /// From one record of a variable to its next.
    record_stride: u64,
}

impl File {
    pub fn new(blob: &Blob, variables: &[NcVariable]) -> Result<Self> {
        // The library compares the records with the size of the file, but not the other variables.
        for variable in variables.iter().filter(|variable| !variable.is_record_var) {
            let width = variable.dtype.size().map_err(failed)? as u64;
            let end =
                variable.shape().into_iter().fold(width, u64::saturating_mul).saturating_add(variable.data_offset);
            if end > blob.size() {
                return Err(content!("it is cut off, {} bytes before the end of {}", end - blob.size(), variable.name));
            }
        }
        Ok(Self { blob: blob.clone(), record_stride: compute_record_stride(variables).map_err(failed)? })
    }

    pub fn array(&self, variable: &NcVariable, kind: ColumnType, shape: Vec<usize>) -> Array {
        let mut strides = vec![cf::width(kind) as u64; shape.len()];
        for axis in (1..shape.len()).rev() {
            strides[axis - 1] = strides[axis].saturating_mul(shape[axis] as u64);
        }
        if variable.is_record_var {
            strides[0] = self.record_stride;
        }
        Array { blob: self.blob.clone(), kind, start: variable.data_offset, strides }
    }
}

pub(super) struct Array {
    blob: Blob,
    kind: ColumnType,
    start: u64,
    /// The bytes from one index to the next along each dimension.
    strides: Vec<u64>,
}

impl cf::Data for Array {
    fn read(&self, ranges: &[Range<usize>]) -> Result<ArrayRef> {
        let width = cf::width(self.kind);
        let (length, starts) = cf::stretches(ranges, &self.strides, width);
        let mut bytes = MutableBuffer::from_len_zeroed(length * starts.len());
        let mut targets = bytes.as_slice_mut().chunks_exact_mut(length.max(1));
        let is_near = |a: &u64, b: &u64| length as u64 <= LARGEST_GAP && b - a <= length as u64 + LARGEST_GAP;
        for near in starts.chunk_by(is_near).flat_map(|near| near.chunks(STRETCHES_PER_READ)) {
            let (first, last) = (near[0], near[near.len() - 1]);
            if first == last {
                self.blob.read_into(self.start + first, targets.next().unwrap_or_default())?;
                continue;
            }
            let span = self.blob.read(self.start + first, (last - first) as usize + length)?;
            for (start, target) in near.iter().zip(&mut targets) {
                target.copy_from_slice(&span[(start - first) as usize..][..length]);
            }
        }
        swap_bytes(&mut bytes, width);
        cf::numbers(self.kind, bytes.into())
    }
}

#[multiversion(targets("x86_64+avx2+bmi2"))]
fn swap_bytes(bytes: &mut MutableBuffer, width: usize) {
    macro_rules! swap {
        ($type:ty) => {
            for value in bytes.typed_data_mut::<$type>() {
                *value = value.swap_bytes();
            }
        };
    }
    match width {
        2 => swap!(u16),
        4 => swap!(u32),
        8 => swap!(u64),
        _ => {}
    }
}
