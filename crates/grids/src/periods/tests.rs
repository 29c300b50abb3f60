//! Tests of planning, on cubes that have no files.

use std::collections::{BTreeSet, HashMap};

use store::Digest;

use super::*;
use crate::calendars::Calendar;

const HOUR: i64 = 3_600_000_000;

/// Each slice is given by the start of its window, if it has one, and by its valid time. Both are in hours.
fn cube(aggregation: Aggregation, is_forecast: bool, hours: impl IntoIterator<Item = (Option<i64>, i64)>) -> Cube {
    let slice = |(start, valid): (Option<i64>, i64)| Slice {
        run: if is_forecast { 0 } else { valid * HOUR },
        valid: valid * HOUR,
        window: start.map(|start| (start * HOUR, valid * HOUR)),
    };
    let treatment = Treatment { aggregation, window: Accumulation::None, is_precipitation: false };
    let variables = vec![CubeVariable { key: "v".into(), treatment, slices: hours.into_iter().map(slice).collect() }];
    Cube { series: Digest::default(), calendar: Calendar::Proleptic, tiles: [].into(), slices_per_chunk: 1, variables }
}

/// For each day, how many slices it reads. It is 0 if the day is not covered.
fn slices_by_day(cube: Cube) -> Vec<usize> {
    let cubes = [cube];
    let periods = Periods { resample: Some(Period::Day), ..Periods::default() };
    let forecasts: BTreeSet<_> = keys::of_forecasts(&cubes).collect();
    let planned =
        plan(&[(0, &cubes)], &Context { periods: &periods, forecasts: &forecasts, lost_ends: &HashMap::new() });

    let keys = keys::of_file(&cubes, &periods, &forecasts);
    assert!(planned.keys().all(|id| keys.contains(&keys::of_period(id))));
    planned.values().map(|rows| rows.recipes.iter().flat_map(Recipe::slices).map(|(_, count)| count).sum()).collect()
}

fn instants(is_forecast: bool, hours: impl IntoIterator<Item = i64>) -> Vec<usize> {
    slices_by_day(cube(Aggregation::Mean, is_forecast, hours.into_iter().map(|hour| (None, hour))))
}

#[test]
fn a_day_needs_every_instant() {
    for missing in 0..72 {
        let mut right = [24; 3];
        right[missing as usize / 24] = 0;
        assert_eq!(instants(false, (0..72).filter(|&hour| hour != missing)), right, "without hour {missing}");
    }
}

#[test]
fn few_instants_are_enough_only_if_they_are_all_that_is_due() {
    assert_eq!(instants(false, [12, 36, 60]), [1, 1, 1]);
    assert_eq!(instants(false, [0]), [0]);
    assert_eq!(instants(false, [0, 240]), [0, 0]);
    assert_eq!(instants(false, (0..24).chain([24, 36]).chain(48..72)), [24, 0, 24]);
}

#[test]
fn the_steps_of_a_forecast_may_grow() {
    assert_eq!(instants(true, (0..30).chain((30..48).step_by(3))), [24, 12]);
    assert_eq!(instants(true, (0..30).chain([32, 34]).chain(35..48)), [24, 0]);
}

#[test]
fn rolling_totals_give_the_one_that_is_the_day() {
    assert_eq!(slices_by_day(cube(Aggregation::Sum, false, (20..50).map(|end| (Some(end - 24), end)))), [1, 1, 0]);
}

#[test]
fn extremes_may_overlap() {
    let buckets = (1..=8).map(|step| (Some((step - 1) / 2 * 6), 3 * step));
    assert_eq!(slices_by_day(cube(Aggregation::Max, true, buckets)), [8]);
}

#[test]
fn offsets_are_east_of_greenwich() {
    for (typed, flag) in [
        ("UTC+3", " --timezone +03:00"),
        ("-0330", " --timezone -03:30"),
        ("utc", ""),
        ("asia/tokyo", " --timezone Asia/Tokyo"),
    ] {
        let mut periods = Periods { resample: Some(Period::Day), ..Periods::default() };
        periods.set_timezone(typed).unwrap();
        assert_eq!(periods.flags(), format!("--resample day{flag}"));
        assert_eq!(periods.zone().is_some(), !flag.is_empty());
    }
}
