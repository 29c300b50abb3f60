//! The columns that say when the rows of some periods are.

use std::sync::Arc;

use arrow_array::{ArrayRef, Date32Array, Float64Array, StringArray, TimestampMicrosecondArray};

use super::boundaries::Boundaries;
use super::{PeriodId, Periods};
use crate::calendars::{Calendar, CfDatetime};
use crate::columns::{DATE, STEP, TIME, TIME_LABEL, VALID_TIME};

/// The key of each column, with one value for each of the periods. A table may lack some of these columns.
pub fn time_columns(ids: &[PeriodId], calendar: Calendar, periods: &Periods) -> Vec<(&'static str, ArrayRef)> {
    let datetime = |micros: i64| CfDatetime::from_micros(micros.into(), calendar);
    let timestamps = |time_of: fn(&PeriodId) -> i64| {
        let micros: TimestampMicrosecondArray = ids.iter().map(|id| datetime(time_of(id)).timestamp()).collect();
        Arc::new(micros.with_timezone("UTC")) as ArrayRef
    };
    let steps = Float64Array::from_iter_values(ids.iter().map(|id| (id.start - id.time) as f64 / 1e6));
    let mut columns =
        vec![(TIME, timestamps(|id| id.time)), (VALID_TIME, timestamps(|id| id.start)), (STEP, Arc::new(steps))];

    if periods.resample.is_some() {
        let boundaries = Boundaries::new(periods, calendar);
        columns.push((DATE, Arc::new(ids.iter().map(|id| boundaries.date_of(id.start)).collect::<Date32Array>())));
    }
    if calendar != Calendar::Proleptic {
        let labels = StringArray::from_iter_values(ids.iter().map(|id| datetime(id.time).to_string()));
        columns.push((TIME_LABEL, Arc::new(labels)));
    }
    columns
}

impl PeriodId {
    /// The real time that its `time` counts as in a range of dates.
    pub fn nearest_time(&self, calendar: Calendar) -> i64 {
        CfDatetime::from_micros(self.time.into(), calendar).nearest_timestamp()
    }
}
