//! Reads the values of a field.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::types::{Float32Type, UInt16Type};
use arrow_array::{ArrayRef, ArrowPrimitiveType, Float32Array, PrimitiveArray};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use multiversion::multiversion;
use store::Blob;
use table::{Column, Packed};

use super::bits;
use crate::Result;
use crate::error::content;

/// The widest integer that one unaligned 64-bit read always holds.
const MAX_BITS: u8 = 57;

/// Regulation 92.9.4: value = (R + integer × 2^E) × 10^−D.
#[derive(Clone, Copy, Debug)]
pub(super) struct Scale {
    reference: f64,
    binary: f64,
    decimal: f64,
}

impl Scale {
    pub fn new(reference: f64, binary_exponent: i64, decimal_exponent: i64) -> Self {
        Self { reference, binary: 2f64.powi(binary_exponent as i32), decimal: 10f64.powi(-decimal_exponent as i32) }
    }

    #[inline(always)]
    fn value(self, integer: f64) -> f32 {
        ((integer * self.binary + self.reference) * self.decimal) as f32
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Packing {
    pub bits: u8,
    scale: Scale,
}

impl Packing {
    pub fn simple(bits: u8, scale: Scale) -> Result<Self> {
        // Encoders write the value of a constant field as it is, whatever the scale factors say.
        let scale = if bits == 0 { Scale { binary: 1.0, decimal: 1.0, ..scale } } else { scale };
        if bits > MAX_BITS {
            return Err(content!("it has {bits} bits for each value, and the limit is {MAX_BITS}"));
        }
        if ![scale.reference, scale.binary, scale.decimal].iter().all(|it| it.is_finite()) || scale.value(0.0).is_nan()
        {
            return Err(content!("its reference value or a scale factor is not a number"));
        }
        Ok(Self { bits, scale })
    }
}

/// Where the values of a field are in its file, and how they are packed.
#[derive(Clone, Debug)]
pub(super) struct Data {
    pub packing: Packing,
    pub bitmap: Option<Range<u64>>,
    pub values: Range<u64>,
    /// The number of packed values, which only edition 2 states.
    pub count: Option<usize>,
}

impl Data {
    /// The values of the points that are `wanted`, out of the field's `points`.
    pub fn read(&self, blob: &Blob, points: usize, wanted: Range<usize>) -> Result<Column> {
        let bitmap = self.bitmap.clone().map(|place| read_bitmap(blob, place, points)).transpose()?;
        let present_before = |point| bitmap.as_ref().map_or(point, |bitmap| bitmap.slice(0, point).count_set_bits());
        let (count, bits) = (present_before(points), usize::from(self.packing.bits));
        if let Some(stated) = self.count.filter(|&stated| stated != count && bits > 0) {
            return Err(content!("it has {stated} values for {count} points"));
        }
        if (count * bits).div_ceil(8) as u64 > self.values.end - self.values.start {
            return Err(content!("its data section is too short for {count} values of {bits} bits"));
        }
        let packed = present_before(wanted.start)..present_before(wanted.end);
        // Eight values always fill whole bytes.
        let (first, count) = (packed.start / 8 * 8, packed.end - packed.start / 8 * 8);
        let bytes = blob.read(self.values.start + (first * bits / 8) as u64, (count * bits).div_ceil(8))?;
        let nulls = bitmap.map(|bitmap| NullBuffer::new(bitmap.slice(wanted.start, wanted.len())));

        let scale = self.packing.scale;
        if bits > 16 {
            let values = bits::unpack_wide(&bytes, bits, count, |integer| scale.value(integer as i64 as f64));
            return Ok(Column::Plain(Arc::new(spread::<Float32Type>(values, packed.start - first, nulls))));
        }
        let codes = spread::<UInt16Type>(bits::unpack_narrow(&bytes, bits, count), packed.start - first, nulls);
        Ok(Column::Packed(Packed { codes, unpack: Arc::new(move |codes| values_of(codes, scale)) }))
    }
}

fn read_bitmap(blob: &Blob, place: Range<u64>, points: usize) -> Result<BooleanBuffer> {
    if points.div_ceil(8) as u64 > place.end - place.start {
        return Err(content!("its bitmap is too short for {points} points"));
    }
    let bytes: Vec<u8> = blob.read(place.start, points.div_ceil(8))?.iter().map(|byte| byte.reverse_bits()).collect();
    Ok(BooleanBuffer::new(Buffer::from_vec(bytes), 0, points))
}

/// Puts the values after the first `skip` where `nulls` says that there are some.
fn spread<T: ArrowPrimitiveType>(values: Vec<T::Native>, skip: usize, nulls: Option<NullBuffer>) -> PrimitiveArray<T> {
    let count = values.len() - skip;
    let Some(nulls) = nulls.filter(|nulls| nulls.null_count() > 0) else {
        return PrimitiveArray::new(values.into(), None).slice(skip, count);
    };
    let (mut all, mut next) = (vec![T::Native::default(); nulls.len()], skip);
    for (start, end) in nulls.valid_slices() {
        all[start..end].copy_from_slice(&values[next..next + end - start]);
        next += end - start;
    }
    PrimitiveArray::new(all.into(), Some(nulls))
}

#[multiversion(targets("x86_64+avx2+bmi2"))]
fn values_of(codes: &[u16], scale: Scale) -> ArrayRef {
    let mut values = vec![0.0; codes.len()];
    for (value, &code) in values.iter_mut().zip(codes) {
        *value = scale.value(code.into());
    }
    Arc::new(Float32Array::from(values))
}
