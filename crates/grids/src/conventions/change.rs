//! Changes one column of a file's batches, so that it means what the table's does. Packed integers stay packed.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use serde::{Deserialize, Serialize};
use store::Digest;
use table::{Batch, Column, ColumnType, Packed, Pattern, cast};

use super::LongitudeRange;
use super::units::Linear;
use crate::columns::{LONGITUDE, shifted_longitude};

/// What to do with a column of each batch of a file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ColumnChange {
    /// The key that the file gives the column.
    pub key: Arc<str>,
    /// The key that it has in the table.
    pub new_key: Arc<str>,
    pub(super) values: ValueChange,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum ValueChange {
    None,
    /// Single precision stays so, and all other numbers become doubles.
    Convert(Linear),
    Wrap(LongitudeRange),
}

impl ColumnChange {
    /// Brings longitudes into a range.
    pub fn of_longitudes(range: LongitudeRange) -> Self {
        Self { key: LONGITUDE.into(), new_key: LONGITUDE.into(), values: ValueChange::Wrap(range) }
    }

    /// Changes the column, if `batch` has it. Nothing is decoded for that.
    pub fn apply(&self, batch: &mut Batch) -> table::Result<()> {
        let values = self.values;
        batch.change(&self.key, &self.new_key, Digest::of_json(&values).into(), move |column| Ok(values.apply(column)))
    }

    /// What it makes of the values of its column.
    pub fn changed(&self, column: Column) -> Column {
        self.values.apply(column)
    }
}

impl ValueChange {
    fn apply(self, column: Column) -> Column {
        match self {
            Self::None => column,
            Self::Convert(linear) => with_values(packed(column), move |values| converted(values, linear)),
            Self::Wrap(range) => with_values(column, move |values| wrapped(values, range)),
        }
    }
}

/// The column as packed integers, if it has floats that were once packed.
fn packed(column: Column) -> Column {
    match &column {
        Column::Plain(values) if let Some(packed) = Packed::recover(values) => Column::Packed(packed),
        _ => column,
    }
}

fn with_values(column: Column, change: impl Fn(&ArrayRef) -> ArrayRef + Send + Sync + 'static) -> Column {
    match column {
        Column::Pattern(Pattern { values, repeat }) => Column::Pattern(Pattern { values: change(&values), repeat }),
        Column::Packed(Packed { codes, unpack }) => {
            Column::Packed(Packed { codes, unpack: Arc::new(move |codes| change(&unpack(codes))) })
        }
        Column::Plain(values) => Column::Plain(change(&values)),
    }
}

fn converted(numbers: &ArrayRef, linear: Linear) -> ArrayRef {
    if let Some(singles) = numbers.as_primitive_opt::<Float32Type>() {
        // Multiplying is quicker than dividing, and single precision does not show the difference.
        let factor = linear.multiplier / linear.divisor;
        let offset = linear.offset / linear.divisor;
        return Arc::new(singles.unary::<_, Float32Type>(|value| (f64::from(value) * factor + offset) as f32));
    }
    let doubles = cast(numbers, ColumnType::Float64).expect("only numbers are converted");
    Arc::new(doubles.as_primitive::<Float64Type>().unary::<_, Float64Type>(|value| linear.apply(value)))
}

/// Longitudes that are all in the range stay as they are, so a grid that ends at 180 keeps that.
fn wrapped(longitudes: &ArrayRef, range: LongitudeRange) -> ArrayRef {
    let Some(degrees) = longitudes.as_primitive_opt::<Float64Type>() else { return longitudes.clone() };
    let (west, east) = if range == LongitudeRange::To180 { (-180.0, 180.0) } else { (0.0, 360.0) };
    // Unlike `any`, this has no branch, and so runs on vectors.
    if !degrees.values().iter().fold(false, |found, &it| found | (it < west) | (it > east)) {
        return longitudes.clone();
    }
    Arc::new(degrees.unary::<_, Float64Type>(|longitude| match longitude {
        _ if longitude < west => shifted_longitude(longitude, 360.0),
        _ if longitude >= east => shifted_longitude(longitude, -360.0),
        _ => longitude,
    }))
}

#[cfg(test)]
mod tests {
    use arrow_array::Float64Array;

    use super::*;

    fn in_range(longitudes: &[f64], range: LongitudeRange) -> Vec<f64> {
        let longitudes: ArrayRef = Arc::new(Float64Array::from(longitudes.to_vec()));
        wrapped(&longitudes, range).as_primitive::<Float64Type>().values().to_vec()
    }

    #[test]
    fn longitudes_stay_the_decimals_that_people_type() {
        assert_eq!(in_range(&[0.0, 180.0, 350.1, 360.0], LongitudeRange::To180), [0.0, -180.0, -9.9, 0.0]);
        assert_eq!(in_range(&[170.0, 180.0], LongitudeRange::To180), [170.0, 180.0]);
        assert_eq!(in_range(&[-180.0, -9.9, 20.0], LongitudeRange::To360), [180.0, 350.1, 20.0]);
    }
}
