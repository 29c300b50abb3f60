//! The numbers by which a table finds the files that share periods, without opening them. They are stored in its log.
//!
//! The lowest two bits of a key say what it stands for.

use std::collections::BTreeSet;

use store::Digest;

use super::boundaries::Boundaries;
use super::{Cube, CubeVariable, PeriodId, Periods, Slice};

/// The file has values in a period.
const PERIOD: u64 = 0;
/// The rows of a period were stored under the file's name.
const ROWS: u64 = 1;
/// The file has some times of a variable, in one run or in a series of analyses.
const CHAIN: u64 = 2;
/// The file has steps of a variable other than 0.
const FORECAST: u64 = 3;
/// The bits of a period's key that depend on its series. Those above depend on its times.
const SERIES_BITS: u64 = (1 << 24) - 1;

fn key(kind: u64, value: &impl serde::Serialize) -> u64 {
    Digest::of_json(value).short() & !3 | kind
}

/// The key of the files that have values in this period.
pub fn of_period(id: &PeriodId) -> u64 {
    key(PERIOD, &(id.time, id.start)) & !SERIES_BITS | id.series.short() & SERIES_BITS & !3
}

/// The key of the file under whose name the rows of a period are stored.
pub fn of_rows(period_key: u64) -> u64 {
    period_key | ROWS
}

/// The inverse of [`of_rows`]. It is `None` for any other key.
pub fn period_of_rows(key: u64) -> Option<u64> {
    (key & 3 == ROWS).then_some(key & !3)
}

/// What the keys of periods share if they have the same `time` and `valid_time`.
pub fn times_of(period_key: u64) -> u64 {
    period_key & !SERIES_BITS
}

/// Whether it is the key of a period.
pub fn is_period(key: u64) -> bool {
    key & 3 == PERIOD
}

/// Whether the files that have this key and are nearest in time tell a variable's spacing and its previous step.
pub fn is_chain(key: u64) -> bool {
    key & 3 == CHAIN
}

/// Whether it says that a variable is forecast.
pub fn is_forecast(key: u64) -> bool {
    key & 3 == FORECAST
}

pub(super) fn of_chain(series: Digest, variable: &str, run: Option<i64>) -> u64 {
    key(CHAIN, &(series, variable, run))
}

pub(super) fn of_forecast(series: Digest, variable: &str) -> u64 {
    key(FORECAST, &(series, variable))
}

/// The keys that say which variables of these cubes are forecast.
pub fn of_forecasts(cubes: &[Cube]) -> impl Iterator<Item = u64> {
    let has_steps = |variable: &&CubeVariable| variable.slices.iter().any(|slice| slice.run != slice.valid);
    cubes
        .iter()
        .flat_map(move |cube| cube.variables.iter().filter(has_steps).map(|it| of_forecast(cube.series, &it.key)))
}

/// All keys of a file but those of rows. `forecasts` are those of all files that say which variables are forecast.
pub fn of_file(cubes: &[Cube], periods: &Periods, forecasts: &BTreeSet<u64>) -> BTreeSet<u64> {
    let mut keys: BTreeSet<_> = of_forecasts(cubes).collect();
    for cube in cubes {
        let boundaries = Boundaries::new(periods, cube.calendar);
        let mut ids = BTreeSet::new();
        for variable in &cube.variables {
            let is_forecast = forecasts.contains(&of_forecast(cube.series, &variable.key));
            // A single time may turn out to be the first step of a forecast whose other steps are yet to come.
            let may_be_forecast = is_forecast || variable.slices.len() == 1;
            let runs_of = |slice: &Slice| [may_be_forecast.then_some(Some(slice.run)), (!is_forecast).then_some(None)];

            let mut runs = BTreeSet::new();
            for slice in &*variable.slices {
                let time = if periods.resample.is_some() { slice.anchor(variable.treatment) } else { slice.valid };
                let start = boundaries.around(time).start;
                for run in runs_of(slice).into_iter().flatten() {
                    ids.insert((run.unwrap_or(start), start));
                    runs.insert(run);
                }
            }
            keys.extend(runs.into_iter().map(|run| of_chain(cube.series, &variable.key, run)));
        }
        keys.extend(ids.into_iter().map(|(time, start)| of_period(&PeriodId { series: cube.series, time, start })));
    }
    keys
}
