//! The least and greatest value of a column chunk, by which engines skip row groups.

use std::ops::RangeInclusive;

use arrow_array::BinaryArray;
use multiversion::multiversion;
use num_traits::Float;
use parquet::data_type::ByteArray;
use parquet::file::statistics::{Statistics, ValueStatistics};

use crate::ColumnType;

/// The least and the greatest of the values so far.
pub(super) struct MinMax {
    stored: ColumnType,
    /// Those of numbers, as sort keys: integers that sort as the numbers do.
    keys: Option<(i128, i128)>,
    /// Those of texts.
    texts: Option<(ByteArray, ByteArray)>,
}

impl MinMax {
    pub fn new(stored: ColumnType) -> Self {
        Self { stored, keys: None, texts: None }
    }

    /// Those of texts. Geometries have no order, and so have none.
    pub fn of_byte_arrays(values: &BinaryArray, stored: ColumnType) -> Self {
        let mut min_max = Self::new(stored);
        if stored == ColumnType::Text
            && let Some(min) = values.iter().flatten().min()
            && let Some(max) = values.iter().flatten().max()
        {
            min_max.texts = Some((min.into(), max.into()));
        }
        min_max
    }

    /// Adds numbers in their `PLAIN` encoding.
    pub fn add_plain(&mut self, bytes: &[u8]) {
        let new_keys = match self.stored {
            ColumnType::Int32 | ColumnType::Date => key_range(bytes, i32::from_le_bytes),
            ColumnType::UInt32 => key_range(bytes, u32::from_le_bytes),
            ColumnType::UInt64 => key_range(bytes, u64::from_le_bytes),
            ColumnType::Float32 => key_range(bytes, |value| flip_negative_32(i32::from_le_bytes(value))),
            ColumnType::Float64 => key_range(bytes, |value| flip_negative_64(i64::from_le_bytes(value))),
            _ => key_range(bytes, i64::from_le_bytes),
        };
        let Some((new_min, new_max)) = new_keys else { return };
        let (min, max) = self.keys.unwrap_or((new_min, new_max));
        self.keys = Some((min.min(new_min), max.max(new_max)));
    }

    /// The range of floats, if its length is finite.
    pub fn finite_range(self) -> Option<RangeInclusive<f64>> {
        let range = match self.into_statistics(0) {
            Statistics::Float(floats) => f64::from(*floats.min_opt()?)..=f64::from(*floats.max_opt()?),
            Statistics::Double(doubles) => *doubles.min_opt()?..=*doubles.max_opt()?,
            _ => return None,
        };
        (range.end() - range.start()).is_finite().then_some(range)
    }

    pub fn into_statistics(self, null_count: usize) -> Statistics {
        let null_count = Some(null_count as u64);
        match self.stored {
            // Parquet stores unsigned integers as the signed ones that have the same bits.
            ColumnType::Int32 | ColumnType::UInt32 | ColumnType::Date => {
                let (min, max) = self.keys.map(|(min, max)| (min as i32, max as i32)).unzip();
                Statistics::int32(min, max, None, null_count, false)
            }
            ColumnType::Float32 => {
                let float_of = |key| f32::from_bits(flip_negative_32(key as i32) as u32);
                Statistics::Float(float_statistics(self.keys, float_of, null_count))
            }
            ColumnType::Float64 => {
                let float_of = |key| f64::from_bits(flip_negative_64(key as i64) as u64);
                Statistics::Double(float_statistics(self.keys, float_of, null_count))
            }
            ColumnType::Text | ColumnType::Point | ColumnType::Polygon => {
                let (min, max) = self.texts.unzip();
                Statistics::byte_array(min, max, None, null_count, false)
            }
            _ => {
                let (min, max) = self.keys.map(|(min, max)| (min as i64, max as i64)).unzip();
                Statistics::int64(min, max, None, null_count, false)
            }
        }
    }
}

fn float_statistics<F: Float>(
    keys: Option<(i128, i128)>,
    float_of: impl Fn(i128) -> F,
    null_count: Option<u64>,
) -> ValueStatistics<F> {
    let without_range = ValueStatistics::new(None, None, None, null_count, false);
    let Some((min_key, max_key)) = keys else { return without_range.with_nan_count(Some(0)) };
    let min = float_of(min_key);
    let max = float_of(max_key);
    // NaNs sort outside all numbers, so one of the two is NaN if any value is.
    if min.is_nan() || max.is_nan() {
        return without_range;
    }

    // Readers expect a zero to stand for both signs.
    let min = if min.is_zero() { F::neg_zero() } else { min };
    let max = if max.is_zero() { F::zero() } else { max };
    ValueStatistics::new(Some(min), Some(max), None, null_count, false).with_nan_count(Some(0))
}

/// Turns the bits of a float into its sort key, and back. Floats sort as their bits do, once those of the negative
/// ones are flipped.
#[inline(always)]
fn flip_negative_32(bits: i32) -> i32 {
    bits ^ ((bits >> (i32::BITS - 1)) & i32::MAX)
}

/// Like [`flip_negative_32`], for a double.
#[inline(always)]
fn flip_negative_64(bits: i64) -> i64 {
    bits ^ ((bits >> (i64::BITS - 1)) & i64::MAX)
}

/// The least and the greatest key of the values in `bytes`, each of which takes `N` bytes.
fn key_range<const N: usize, K>(bytes: &[u8], key: impl Fn([u8; N]) -> K) -> Option<(i128, i128)>
where
    K: Copy + Ord + Into<i128>,
{
    let (values, _) = bytes.as_chunks();
    let (min, max) = min_max_by_key(values, key)?;
    Some((min.into(), max.into()))
}

/// The least and the greatest key of `values`.
#[multiversion(targets("x86_64+avx512bw+avx512dq+avx512vl+bmi2", "x86_64+avx2+bmi2"))]
pub(super) fn min_max_by_key<T: Copy, K: Copy + Ord>(values: &[T], key: impl Fn(T) -> K) -> Option<(K, K)> {
    let mut min = key(*values.first()?);
    let mut max = min;
    for &value in values {
        min = min.min(key(value));
        max = max.max(key(value));
    }
    Some((min, max))
}
