//! The least and greatest value of a chunk, by which engines skip row groups.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_schema::DataType;
use multiversion::multiversion;
use parquet::data_type::ByteArray;
use parquet::file::statistics::{Statistics, ValueStatistics};

/// The statistics of a chunk with these `values`, none of them NULL, and `nulls` more rows.
pub(super) fn of(values: &dyn Array, nulls: usize) -> Statistics {
    let nulls = Some(nulls as u64);
    macro_rules! integers {
        ($variant:ident, $arrow:ty) => {{
            let (min, max) = extremes(values.as_primitive::<$arrow>().values(), |value| value).unzip();
            Statistics::$variant(ValueStatistics::new(min.map(|it| it as _), max.map(|it| it as _), None, nulls, false))
        }};
    }
    // Floats compare in IEEE 754's total order, as integers, once the bits of the negative ones are flipped.
    macro_rules! floats {
        ($variant:ident, $arrow:ty, $float:ty, $signed:ty) => {{
            let flip = |bits: $signed| bits ^ ((bits >> (<$signed>::BITS - 1)) & <$signed>::MAX);
            let back = |key: $signed| <$float>::from_bits(flip(key) as _);
            let (min, max) = extremes(values.as_primitive::<$arrow>().values(), |value| flip(value.to_bits() as _))
                .map(|(min, max)| (back(min), back(max)))
                .filter(|(min, max)| !min.is_nan() && !max.is_nan())
                .unzip();
            let nans = (min.is_some() || values.is_empty()).then_some(0);
            Statistics::$variant(ValueStatistics::new(min, max, None, nulls, false).with_nan_count(nans))
        }};
    }
    match values.data_type() {
        DataType::Int32 => integers!(Int32, Int32Type),
        DataType::UInt32 => integers!(Int32, UInt32Type),
        DataType::Int64 => integers!(Int64, Int64Type),
        DataType::UInt64 => integers!(Int64, UInt64Type),
        DataType::Timestamp(..) => integers!(Int64, TimestampMicrosecondType),
        DataType::Float32 => floats!(Float, Float32Type, f32, i32),
        DataType::Float64 => floats!(Double, Float64Type, f64, i64),
        _ => {
            let texts = || values.as_string::<i32>().iter().flatten();
            let (min, max) = (texts().min().map(ByteArray::from), texts().max().map(ByteArray::from));
            Statistics::byte_array(min, max, None, nulls, false)
        }
    }
}

/// The least and the greatest key of `values`.
#[multiversion(targets("x86_64+avx2+bmi2"))]
pub(super) fn extremes<T: Copy, K: Copy + Ord>(values: &[T], key: impl Fn(T) -> K) -> Option<(K, K)> {
    let (mut min, mut max) = values.first().map(|&first| (key(first), key(first)))?;
    for &value in values {
        min = min.min(key(value));
        max = max.max(key(value));
    }
    Some((min, max))
}
