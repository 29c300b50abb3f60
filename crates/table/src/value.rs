//! Single values, as coordinates have them.

use std::cmp::Ordering;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Float32Type, Float64Type, TimestampMicrosecondType};
use jiff::Timestamp;
use serde::Serialize;

use crate::{ColumnType, cast};

/// What one cell holds.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Value {
    /// A number of any type. A 32-bit float becomes its shortest decimal, so that 0.1 stays 0.1.
    Number(f64),
    /// A time, or a date as its midnight in UTC.
    Time(Timestamp),
    /// A text.
    Text(String),
}

impl Value {
    /// The time that is so many microseconds after 1970, if it is within the years ±9999.
    pub fn time(micros: i64) -> Option<Self> {
        Timestamp::from_microsecond(micros).ok().map(Self::Time)
    }

    /// The value in one row of `array`. It is `None` for NULL and for a geometry.
    pub fn at(array: &ArrayRef, row: usize) -> Option<Self> {
        if array.is_null(row) {
            return None;
        }
        if let Some(times) = array.as_primitive_opt::<TimestampMicrosecondType>() {
            return Self::time(times.value(row));
        }
        if let Some(dates) = array.as_primitive_opt::<Date32Type>() {
            return Self::time(i64::from(dates.value(row)).checked_mul(86_400_000_000)?);
        }
        if let Some(texts) = array.as_string_opt::<i32>() {
            return Some(Self::Text(texts.value(row).to_owned()));
        }
        if let Some(singles) = array.as_primitive_opt::<Float32Type>() {
            let shortest_decimal = singles.value(row).to_string();
            return shortest_decimal.parse().ok().map(Self::Number);
        }
        let doubles = cast(&array.slice(row, 1), ColumnType::Float64).ok()?;
        Some(Self::Number(doubles.as_primitive::<Float64Type>().value(0)))
    }
}

/// Numbers sort before times, and times before texts.
impl Ord for Value {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            // Adding zero turns -0 into 0, so that the two are equal.
            (Self::Number(a), Self::Number(b)) => (a + 0.0).total_cmp(&(b + 0.0)),
            (Self::Time(a), Self::Time(b)) => a.cmp(b),
            (Self::Text(a), Self::Text(b)) => a.cmp(b),
            (Self::Number(_), _) | (_, Self::Text(_)) => Ordering::Less,
            _ => Ordering::Greater,
        }
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Value {}

impl std::fmt::Display for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Time(time) => f.pad(&time.to_string().replace(":00Z", "Z")),
            Self::Text(text) => f.pad(text),
        }
    }
}
