//! The types that a column can have, and how two of them widen to one.

use std::ops::RangeInclusive;

use arrow_schema::{DataType, TimeUnit};
use serde::{Deserialize, Serialize};

/// The type of a column. Timestamps are microseconds in UTC, and geometries are well-known binary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the names say it all")]
pub enum ColumnType {
    Int8,
    Int16,
    Int32,
    Int64,
    UInt8,
    UInt16,
    UInt32,
    UInt64,
    Float32,
    Float64,
    Timestamp,
    Text,
    Point,
    Polygon,
    Date,
}

impl ColumnType {
    /// The Arrow type of such a column.
    pub fn arrow(self) -> DataType {
        match self {
            Self::Int8 => DataType::Int8,
            Self::Int16 => DataType::Int16,
            Self::Int32 => DataType::Int32,
            Self::Int64 => DataType::Int64,
            Self::UInt8 => DataType::UInt8,
            Self::UInt16 => DataType::UInt16,
            Self::UInt32 => DataType::UInt32,
            Self::UInt64 => DataType::UInt64,
            Self::Float32 => DataType::Float32,
            Self::Float64 => DataType::Float64,
            Self::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            Self::Date => DataType::Date32,
            Self::Text => DataType::Utf8,
            Self::Point | Self::Polygon => DataType::Binary,
        }
    }

    /// The narrowest type that holds the values of both, if both are numbers or they are equal.
    pub fn widen(self, other: Self) -> Option<Self> {
        use ColumnType::*;
        if self == other {
            return Some(self);
        }
        let ours = self.exact_integers()?;
        let theirs = other.exact_integers()?;
        let least = *ours.start().min(theirs.start());
        let greatest = *ours.end().max(theirs.end());
        let holds_both = |kind: &Self| {
            kind.exact_integers().is_some_and(|range| range.contains(&least) && range.contains(&greatest))
        };

        let is_floating = self.arrow().is_floating() || other.arrow().is_floating();
        let candidates: &[Self] =
            if is_floating { &[Float32] } else { &[UInt8, Int8, UInt16, Int16, UInt32, Int32, UInt64, Int64] };
        Some(candidates.iter().copied().find(holds_both).unwrap_or(Float64))
    }

    /// The range of integers that a numeric type holds exactly.
    fn exact_integers(self) -> Option<RangeInclusive<i128>> {
        let arrow = self.arrow();
        let bits = 8 * arrow.primitive_width()?;
        match self {
            Self::Timestamp | Self::Date => None,
            Self::Float32 => Some(-1 << f32::MANTISSA_DIGITS..=1 << f32::MANTISSA_DIGITS),
            Self::Float64 => Some(-1 << f64::MANTISSA_DIGITS..=1 << f64::MANTISSA_DIGITS),
            _ if arrow.is_signed_integer() => Some(-1 << (bits - 1)..=(1 << (bits - 1)) - 1),
            _ => Some(0..=(1 << bits) - 1),
        }
    }
}

impl std::fmt::Display for ColumnType {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[cfg(test)]
mod tests {
    use super::ColumnType::*;

    #[test]
    fn numbers_widen_as_numpy_promotes_them() {
        for (a, b, both) in [
            (Int8, UInt8, Int16),
            (UInt8, UInt32, UInt32),
            (Int32, UInt32, Int64),
            (Int16, Float32, Float32),
            (Int32, Float32, Float64),
            (Float32, Float64, Float64),
            (Int64, UInt64, Float64),
        ] {
            assert_eq!((a.widen(b), b.widen(a)), (Some(both), Some(both)), "{a} and {b}");
        }
        assert_eq!((Text.widen(Int8), Timestamp.widen(Int64)), (None, None));
    }
}
