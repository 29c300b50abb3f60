//! Recovers the integers behind floats that were once packed, as those converted from GRIB were.
//!
//! Such values lie whole steps above the smallest, and the step is a power of two.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, ArrowNativeTypeOp, ArrowPrimitiveType, PrimitiveArray};
use multiversion::multiversion;
use num_traits::{AsPrimitive, Float};

/// Values that have no levels show it in the first block.
const BLOCK: usize = 4096;
/// The code of -0, which is on the level of 0 but is not the same value.
const NEGATIVE_ZERO: u16 = u16::MAX;

/// Every level from the least of `parts` to the greatest, and the place of each value among them.
/// `None` unless that gives back every value bit for bit.
pub(super) fn levels<T>(parts: &[ArrayRef], (lowest, highest): (f64, f64)) -> Option<(ArrayRef, Vec<u16>)>
where
    T: ArrowPrimitiveType<Native: Float + AsPrimitive<f32>>,
    f64: AsPrimitive<T::Native>,
    f32: AsPrimitive<T::Native>,
{
    let finest = ((highest - lowest) / f64::from(NEGATIVE_ZERO - 1)).log2().ceil().max(-100.0).exp2();
    let (mut codes, mut used_bits) = (Vec::with_capacity(parts.iter().map(|part| part.len()).sum()), 0);
    for block in parts.iter().flat_map(|part| part.as_primitive::<T>().values().chunks(BLOCK)) {
        let start = codes.len();
        codes.resize(start + block.len(), 0);
        used_bits |= find_codes::<T::Native>(block, lowest.as_(), finest.as_(), &mut codes[start..])?;
    }
    let shift = used_bits.trailing_zeros().min(u16::BITS - 1);
    let count = ((highest - lowest) / finest).round() as u16 >> shift;
    let level = |code: u16| AsPrimitive::<T::Native>::as_(lowest) + f32::from(code << shift).as_() * finest.as_();
    let negative_zero = coarsen(&mut codes, shift, count + 1).then(T::Native::neg_zero);
    Some((Arc::new(PrimitiveArray::<T>::from_iter_values((0..=count).map(level).chain(negative_zero))), codes))
}

/// Counts the steps to each value, and returns the bits that any count has set.
#[multiversion(targets("x86_64+avx512bw+avx512dq+avx512vl+bmi2", "x86_64+avx2+bmi2"))]
fn find_codes<T>(values: &[T], lowest: T, step: T, codes: &mut [u16]) -> Option<u16>
where
    T: Float + ArrowNativeTypeOp + AsPrimitive<f32>,
    f32: AsPrimitive<T>,
{
    /// Adding this leaves a small number, rounded, in the low bits.
    const ROUNDER: f32 = (1 << 23) as f32;
    let (per_step, mut used_bits, mut is_exact) = (step.recip(), 0, true);
    for (code, &value) in codes.iter_mut().zip(values) {
        let rounded = ((value - lowest) * per_step).as_() + ROUNDER;
        let is_negative_zero = value.is_eq(T::neg_zero());
        is_exact &= (lowest + (rounded - ROUNDER).as_() * step).is_eq(value) | is_negative_zero;
        used_bits |= rounded.to_bits();
        *code = if is_negative_zero { NEGATIVE_ZERO } else { rounded.to_bits() as u16 };
    }
    is_exact.then_some(used_bits as u16)
}

/// Drops the bits that no code uses, and gives -0 the code `spare`. Returns whether there is one.
#[multiversion(targets("x86_64+avx512bw+avx512dq+avx512vl+bmi2", "x86_64+avx2+bmi2"))]
fn coarsen(codes: &mut [u16], shift: u32, spare: u16) -> bool {
    let mut has_negative_zero = false;
    for code in codes {
        has_negative_zero |= *code == NEGATIVE_ZERO;
        *code = if *code == NEGATIVE_ZERO { spare } else { *code >> shift };
    }
    has_negative_zero
}
