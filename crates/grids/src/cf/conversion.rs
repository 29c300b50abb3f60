//! Converts unpacked values to what a column holds: degrees, seconds, timestamps or text.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef, Float64Array, StringArray, TimestampMicrosecondArray};
use table::{ColumnType, cast};

use super::axis_kind::is_in_radians;
use super::decimals::widen;
use super::time_units::decode_times;
use super::variable::Variable;
use crate::Result;
use crate::calendars::CfDatetime;
use crate::columns::usual_longitude;
use crate::geo::snapped;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Conversion {
    None,
    Latitude,
    Longitude,
    /// A duration, from a unit of this many nanoseconds.
    Seconds {
        unit_nanos: i64,
    },
    /// ECMWF's `expver`, as four digits.
    ExperimentVersion,
    Timestamp,
    /// Times as text.
    TimeLabel,
    /// What to compare with a range of dates.
    NearestTimestamp,
    /// Microseconds since 1970 in the calendar of the times.
    CalendarMicros,
}

impl Conversion {
    pub fn output_type(self, input_type: ColumnType) -> ColumnType {
        match self {
            Self::None => input_type,
            Self::Latitude | Self::Longitude | Self::Seconds { .. } => ColumnType::Float64,
            Self::ExperimentVersion | Self::TimeLabel => ColumnType::Text,
            Self::Timestamp | Self::NearestTimestamp | Self::CalendarMicros => ColumnType::Timestamp,
        }
    }

    /// Converts some unpacked `values` of `variable`.
    pub fn apply(self, variable: &Variable, values: &ArrayRef) -> Result<ArrayRef> {
        Ok(match self {
            Self::None => values.clone(),
            // Adding zero turns −0 into 0.
            Self::Latitude => Arc::new(to_degrees(variable, values, 90.0)?.unary::<_, Float64Type>(|it| it + 0.0)),
            Self::Longitude => {
                let degrees = to_degrees(variable, values, f64::INFINITY)?;
                Arc::new(degrees.unary::<_, Float64Type>(usual_longitude))
            }
            Self::Seconds { unit_nanos } => Arc::new(to_seconds(values, unit_nanos)?),
            Self::ExperimentVersion => Arc::new(to_four_digits(values)?),
            Self::Timestamp => Arc::new(to_timestamps(variable, values, CfDatetime::timestamp)),
            Self::NearestTimestamp => Arc::new(to_timestamps(variable, values, |time| Some(time.nearest_timestamp()))),
            Self::CalendarMicros => Arc::new(to_timestamps(variable, values, CfDatetime::calendar_micros)),
            Self::TimeLabel => Arc::new(to_time_labels(variable, values)?),
        })
    }
}

/// Angles in degrees. Radians that come close to ±`pole` become that, because in single precision they overshoot it.
fn to_degrees(variable: &Variable, angles: &ArrayRef, pole: f64) -> Result<Float64Array> {
    if !is_in_radians(variable) {
        return to_decimals(angles);
    }
    let radians = cast(angles, ColumnType::Float64)?;
    Ok(radians.as_primitive::<Float64Type>().unary(|angle| {
        let degrees = snapped(angle.to_degrees());
        if (degrees.abs() - pole).abs() < 1e-5 { pole.copysign(degrees) } else { degrees }
    }))
}

/// Durations in seconds, to the microsecond.
fn to_seconds(counts: &ArrayRef, unit_nanos: i64) -> Result<Float64Array> {
    Ok(to_decimals(counts)?.unary(|count| (count * unit_nanos as f64 / 1e3).round() / 1e6))
}

fn to_four_digits(values: &ArrayRef) -> Result<StringArray> {
    let pad = |text: String| format!("{:0>4}", text.trim());
    Ok(to_texts(values)?.into_iter().map(|text| text.map(pad)).collect())
}

fn to_timestamps(
    variable: &Variable,
    values: &ArrayRef,
    to_micros: fn(CfDatetime) -> Option<i64>,
) -> TimestampMicrosecondArray {
    let micros = decode_times(&variable.attributes, values).map(|time| time.and_then(to_micros));
    micros.collect::<TimestampMicrosecondArray>().with_timezone("UTC")
}

/// Each time in its own calendar, or else what is stored, with its units.
fn to_time_labels(variable: &Variable, values: &ArrayRef) -> Result<StringArray> {
    let units = if variable.kind == ColumnType::Text { "" } else { variable.attributes.text("units") };
    let times = decode_times(&variable.attributes, values);
    let labels = times.zip(to_texts(values)?).map(|(time, stored)| match time {
        Some(time) => Some(time.to_string()),
        None => stored.map(|stored| format!("{stored} {units}").trim_end().to_owned()),
    });
    Ok(labels.collect())
}

/// The numbers as doubles. A single becomes its shortest decimal.
fn to_decimals(numbers: &ArrayRef) -> Result<Float64Array> {
    Ok(match numbers.as_primitive_opt::<Float32Type>() {
        Some(singles) => Float64Array::new(widen(singles.values()).into(), singles.nulls().cloned()),
        None => cast(numbers, ColumnType::Float64)?.as_primitive().clone(),
    })
}

fn to_texts(values: &ArrayRef) -> Result<Vec<Option<String>>> {
    Ok(match values.as_string_opt::<i32>() {
        Some(texts) => texts.iter().map(|text| text.map(str::to_owned)).collect(),
        None => to_decimals(values)?.iter().map(|number| number.map(|number| number.to_string())).collect(),
    })
}
