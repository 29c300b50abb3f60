//! The least and greatest value of a chunk, by which engines skip row groups.

use arrow_array::BinaryArray;
use multiversion::multiversion;
use parquet::data_type::ByteArray;
use parquet::file::statistics::{Statistics, ValueStatistics};

use crate::ColumnType;

/// The extremes of the values so far.
pub(super) struct Extremes {
    stored: ColumnType,
    /// Of numbers, as integers that sort as the numbers do.
    keys: Option<(i128, i128)>,
    texts: Option<(ByteArray, ByteArray)>,
}

/// Floats sort as their bits do, once those of the negative ones are flipped. Flipping again undoes it.
macro_rules! flip {
    ($bits:expr, $type:ty) => {{
        let bits: $type = $bits;
        bits ^ ((bits >> (<$type>::BITS - 1)) & <$type>::MAX)
    }};
}

impl Extremes {
    pub fn new(stored: ColumnType) -> Self {
        Self { stored, keys: None, texts: None }
    }

    /// Adds numbers in their plain encoding.
    pub fn add_bytes(&mut self, bytes: &[u8]) {
        fn of<const N: usize, K: Copy + Ord + Into<i128>>(
            bytes: &[u8],
            key: impl Fn([u8; N]) -> K,
        ) -> Option<(i128, i128)> {
            extremes(bytes.as_chunks().0, key).map(|(min, max)| (min.into(), max.into()))
        }
        let new = match self.stored {
            ColumnType::Int32 => of(bytes, i32::from_le_bytes),
            ColumnType::UInt32 => of(bytes, u32::from_le_bytes),
            ColumnType::UInt64 => of(bytes, u64::from_le_bytes),
            ColumnType::Float32 => of(bytes, |value| flip!(i32::from_le_bytes(value), i32)),
            ColumnType::Float64 => of(bytes, |value| flip!(i64::from_le_bytes(value), i64)),
            _ => of(bytes, i64::from_le_bytes),
        };
        self.keys = self.keys.into_iter().chain(new).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    }

    /// The least and the greatest of floats, if both are finite.
    pub fn finite_range(self) -> Option<(f64, f64)> {
        let range = match self.into_statistics(0) {
            Statistics::Float(it) => ((*it.min_opt()?).into(), (*it.max_opt()?).into()),
            Statistics::Double(it) => (*it.min_opt()?, *it.max_opt()?),
            _ => return None,
        };
        f64::is_finite(range.1 - range.0).then_some(range)
    }

    /// Shapes have no order.
    pub fn of_byte_arrays(values: &BinaryArray, stored: ColumnType) -> Self {
        let texts = || values.iter().flatten().take_while(|_| stored == ColumnType::Text);
        Self { texts: texts().min().zip(texts().max()).map(|(min, max)| (min.into(), max.into())), ..Self::new(stored) }
    }

    pub fn into_statistics(self, nulls: usize) -> Statistics {
        let nulls = Some(nulls as u64);
        macro_rules! integers {
            ($variant:ident) => {{
                let (min, max) = self.keys.map(|(min, max)| (min as _, max as _)).unzip();
                Statistics::$variant(ValueStatistics::new(min, max, None, nulls, false))
            }};
        }
        macro_rules! floats {
            ($variant:ident, $float:ty, $signed:ty) => {{
                let number = |key: i128| <$float>::from_bits(flip!(key as $signed, $signed) as _);
                let (min, max) = (self.keys.map(|(min, max)| (number(min), number(max))))
                    .filter(|(min, max)| !min.is_nan() && !max.is_nan())
                    // Readers expect a zero to stand for both signs.
                    .map(|(min, max)| (if min == 0.0 { -0.0 } else { min }, if max == 0.0 { 0.0 } else { max }))
                    .unzip();
                let nans = (min.is_some() || self.keys.is_none()).then_some(0);
                Statistics::$variant(ValueStatistics::new(min, max, None, nulls, false).with_nan_count(nans))
            }};
        }
        match self.stored {
            ColumnType::Int32 | ColumnType::UInt32 => integers!(Int32),
            ColumnType::Float32 => floats!(Float, f32, i32),
            ColumnType::Float64 => floats!(Double, f64, i64),
            ColumnType::Text | ColumnType::Point | ColumnType::Polygon => {
                let (min, max) = self.texts.unzip();
                Statistics::byte_array(min, max, None, nulls, false)
            }
            _ => integers!(Int64),
        }
    }
}

/// The least and the greatest key of `values`.
#[multiversion(targets("x86_64+avx512bw+avx512dq+avx512vl+bmi2", "x86_64+avx2+bmi2"))]
pub(super) fn extremes<T: Copy, K: Copy + Ord>(values: &[T], key: impl Fn(T) -> K) -> Option<(K, K)> {
    let (mut min, mut max) = values.first().map(|&first| (key(first), key(first)))?;
    for &value in values {
        min = min.min(key(value));
        max = max.max(key(value));
    }
    Some((min, max))
}
