//! The three forms that the values of a column can have.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt16Type;
use arrow_array::{
    Array, ArrayRef, Float64Array, Int64Array, StringArray, TimestampMicrosecondArray, UInt16Array, UInt32Array,
};
use arrow_buffer::ArrowNativeType;
use arrow_select::take::take;

use crate::Result;

/// The values of one column of a [`Batch`](crate::Batch). Missing values are NULL, never NaN.
#[derive(Clone)]
pub enum Column {
    /// A few values, repeated.
    Pattern(Pattern),
    /// Small integers that stand for values.
    Packed(Packed),
    /// One value for each row.
    Plain(ArrayRef),
}

/// Row `i` holds `values[i / repeat % values.len()]`.
#[derive(Clone, Debug)]
pub struct Pattern {
    /// At least one value.
    pub values: ArrayRef,
    /// How many rows in a run hold each value; at least 1.
    pub repeat: usize,
}

/// Consecutive rows that hold the same value.
#[derive(Clone, Copy)]
pub(crate) struct Run {
    /// The index of the value in a list, such as that of a pattern.
    pub index: usize,
    pub rows: usize,
}

/// Row `i` holds what `unpack` makes of `codes[i]`.
#[derive(Clone)]
pub struct Packed {
    /// One code for each row.
    pub codes: UInt16Array,
    /// What the codes mean.
    pub unpack: Unpack,
}

/// Gives a value, never NULL, for each code. The values must rise or fall with the codes, unless every code is used.
pub type Unpack = Arc<dyn Fn(&[u16]) -> ArrayRef + Send + Sync>;

impl Column {
    /// The same timestamp, in microseconds since 1970, in every row.
    pub fn timestamp(micros: i64) -> Self {
        Self::each(TimestampMicrosecondArray::from(vec![micros]).with_timezone("UTC"))
    }

    /// The same double in every row.
    pub fn double(value: f64) -> Self {
        Self::each(Float64Array::from(vec![value]))
    }

    /// The same integer in every row.
    pub fn integer(value: i64) -> Self {
        Self::each(Int64Array::from(vec![value]))
    }

    /// The same text in every row.
    pub fn text(value: &str) -> Self {
        Self::each(StringArray::from(vec![value]))
    }

    /// A pattern that gives each of `values` one row in turn.
    pub fn each(values: impl Array + 'static) -> Self {
        Self::Pattern(Pattern { values: Arc::new(values), repeat: 1 })
    }

    /// The `length` rows from `start` on.
    pub fn slice(&self, start: usize, length: usize) -> Result<Self> {
        Ok(match self {
            Self::Pattern(pattern) if pattern.is_constant() => self.clone(),
            Self::Pattern(pattern) if let Some(rest) = pattern.starting_at(start, length) => Self::Pattern(rest),
            Self::Pattern(_) => self.take(&(start as u32..(start + length) as u32).collect())?,
            Self::Packed(Packed { codes, unpack }) => {
                Self::Packed(Packed { codes: codes.slice(start, length), unpack: unpack.clone() })
            }
            Self::Plain(values) => Self::Plain(values.slice(start, length)),
        })
    }

    /// The rows at `indices`, in the same form.
    pub fn take(&self, indices: &UInt32Array) -> Result<Self> {
        Ok(match self {
            Self::Pattern(pattern) if pattern.is_constant() => self.clone(),
            Self::Pattern(Pattern { values, repeat }) => {
                let value_indices: UInt32Array = indices.unary(|row| (row as usize / repeat % values.len()) as u32);
                Self::Pattern(Pattern { values: take(values, &value_indices, None)?, repeat: 1 })
            }
            Self::Packed(Packed { codes, unpack }) => {
                let codes = take(codes, indices, None)?.as_primitive::<UInt16Type>().clone();
                Self::Packed(Packed { codes, unpack: unpack.clone() })
            }
            Self::Plain(values) => Self::Plain(take(values, indices, None)?),
        })
    }

    /// One value for each of the column's `rows` rows.
    pub fn expand(&self, rows: usize) -> Result<ArrayRef> {
        match self {
            Self::Pattern(pattern) => pattern.expand(rows),
            Self::Packed(packed) => packed.expand(),
            Self::Plain(values) => Ok(values.clone()),
        }
    }

    /// Whether the column can give exactly `rows` rows.
    pub(crate) fn fits(&self, rows: usize) -> bool {
        match self {
            Self::Pattern(pattern) => pattern.repeat > 0 && !pattern.values.is_empty(),
            Self::Packed(packed) => packed.codes.len() == rows,
            Self::Plain(values) => values.len() == rows,
        }
    }
}

impl Pattern {
    /// Whether all rows have the same value.
    pub fn is_constant(&self) -> bool {
        self.values.len() == 1
    }

    /// The number of rows after which the pattern starts again.
    pub fn period(&self) -> usize {
        if self.is_constant() { 1 } else { self.values.len() * self.repeat }
    }

    /// The pattern of `length` rows from `start` on, if that needs no new values.
    fn starting_at(&self, start: usize, length: usize) -> Option<Self> {
        let start = start % self.period();
        let first = start / self.repeat;
        let last = (start + length.max(1) - 1) / self.repeat;
        if first == last || start.is_multiple_of(self.repeat) && last < self.values.len() {
            return Some(Self { values: self.values.slice(first, last + 1 - first), repeat: self.repeat });
        }
        (start == 0).then(|| self.clone())
    }

    /// The runs that make up the first `rows` rows.
    pub(crate) fn runs(&self, rows: usize) -> impl ExactSizeIterator<Item = Run> {
        let repeat = if self.is_constant() { rows.max(1) } else { self.repeat };
        let value_count = self.values.len();
        let mut next_index = 0;
        (0..rows).step_by(repeat).map(move |start| {
            let index = next_index;
            next_index = if index + 1 == value_count { 0 } else { index + 1 };
            Run { index, rows: repeat.min(rows - start) }
        })
    }

    fn expand(&self, rows: usize) -> Result<ArrayRef> {
        if self.repeat == 1 && self.values.len() == rows {
            return Ok(self.values.clone());
        }
        match self.values.data_type().primitive_width() {
            Some(4) if self.values.null_count() == 0 => return self.expand_numbers::<u32>(rows),
            Some(8) if self.values.null_count() == 0 => return self.expand_numbers::<u64>(rows),
            _ => {}
        }
        let indices = self.runs(rows).flat_map(|run| std::iter::repeat_n(run.index as u32, run.rows));
        Ok(take(&self.values, &UInt32Array::from_iter_values(indices), None)?)
    }

    /// Fills one period, and copies that. `T` is any type that has the width of the values.
    fn expand_numbers<T: ArrowNativeType>(&self, rows: usize) -> Result<ArrayRef> {
        let data = self.values.to_data();
        let values = data.buffer::<T>(0);
        let mut expanded = Vec::with_capacity(rows);
        for run in self.runs(if self.is_constant() { rows } else { self.period().min(rows) }) {
            expanded.resize(expanded.len() + run.rows, values[run.index]);
        }
        while expanded.len() < rows {
            expanded.extend_from_within(..self.period().min(rows - expanded.len()));
        }
        let builder = data.clone().into_builder().offset(0).len(rows).nulls(None).buffers(vec![expanded.into()]);
        Ok(arrow_array::make_array(builder.build()?))
    }
}

impl Packed {
    fn expand(&self) -> Result<ArrayRef> {
        let values = (self.unpack)(self.codes.values());
        let Some(nulls) = self.codes.nulls() else { return Ok(values) };
        let with_nulls = values.to_data().into_builder().nulls(Some(nulls.clone())).build()?;
        Ok(arrow_array::make_array(with_nulls))
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        (self.repeat == other.repeat || self.is_constant())
            && self.values.len() == other.values.len()
            && (Arc::ptr_eq(&self.values, &other.values) || *self.values == *other.values)
    }
}
