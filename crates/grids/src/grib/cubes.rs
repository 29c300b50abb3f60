//! The selected fields of a file as cubes: one for each grid, level, member and set of labels.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use store::Digest;
use table::{Batch, Column};

use super::coordinates::{MICROS_PER_SECOND, coordinates};
use super::field::{GribField, IndexedField};
use super::rows::{GribRows, Split};
use super::timing::duration_label;
use crate::Result;
use crate::calendars::Calendar;
use crate::columns::{STEP, TIME, VALID_TIME};
use crate::means::Averaging;
use crate::periods::{Aggregation, Cube, CubeReader, Cubes, Evidence, Periods, Slice, Tile, Treatment};

/// The sums of so many rows stay in the processor's cache while field after field is added to them.
const TILE_ROWS: usize = 1 << 16;
const SHORTEST_MONTH_SECONDS: i64 = 28 * 86_400;

struct GribCube {
    rows: Arc<GribRows>,
    /// For each variable, the index of the field of each slice.
    fields: Vec<Vec<usize>>,
}

pub(super) fn add(rows: &Arc<GribRows>, periods: &Periods, cubes: &mut Cubes) -> Result<()> {
    let mut by_series = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    for (index, indexed) in rows.variables(0..rows.fields.len()).iter().enumerate() {
        let variables = by_series.entry(series_of(&indexed.field, rows)).or_default();
        variables.entry(key_of(indexed, periods)).or_default().push(index);
    }

    for (series, by_key) in by_series {
        let mut by_key = Vec::from_iter(by_key);
        by_key.sort_by_key(|(_, indices)| indices[0]);
        let mut variables = Vec::new();
        for (key, indices) in &mut by_key {
            let fields = || indices.iter().map(|&index| &rows.fields[index].field);
            let typical = fields().max_by_key(|field| field.timing.period.is_some()).expect("there is one");
            let field = typical.product.field(key.clone());
            let evidence = Evidence {
                field: &field,
                averaging: Averaging::of(&field),
                aggregation: aggregation_of(typical),
                has_windows: typical.timing.period.is_some(),
            };
            let treatment = Treatment::of(&evidence, periods)?;
            variables.push(cubes.variable(field, treatment, fields().map(slice_of).collect(), periods));
        }

        let reader = GribCube { rows: rows.clone(), fields: by_key.into_iter().map(|(_, indices)| indices).collect() };
        cubes.add(
            Cube { series, calendar: Calendar::Proleptic, tiles: reader.tiles(), slices_per_chunk: 1, variables },
            reader,
        );
    }
    Ok(())
}

fn series_of(field: &GribField, rows: &GribRows) -> Digest {
    let level = field.product.row_level().map(|level| (&level.kind, level.value, level.bottom));
    let bin = field.spectrum.map(|bin| (bin.direction, bin.frequency));
    Digest::of_json(&(field.number, bin, level, &field.labels, rows.layouts.of(field).identity(&(0..0))))
}

/// The windows of one variable come together in one column, so `tp_3h` is `tp`.
fn key_of(IndexedField { field, column, .. }: &IndexedField, periods: &Periods) -> Arc<str> {
    let is_combined = periods.resample.is_some() || aggregation_of(field) == Some(Aggregation::Sum);
    let suffix = field.timing.period.filter(|_| is_combined).map(|period| format!("_{}", duration_label(period)));
    suffix.and_then(|suffix| column.strip_suffix(&suffix)).map_or_else(|| column.clone(), Arc::from)
}

fn aggregation_of(field: &GribField) -> Option<Aggregation> {
    match field.product.step_type.as_str() {
        _ if is_monthly_mean(field) => Some(Aggregation::Mean),
        "instant" => None,
        "accum" | "sum" => Some(Aggregation::Sum),
        "min" => Some(Aggregation::Min),
        "max" => Some(Aggregation::Max),
        _ => Some(Aggregation::Mean),
    }
}

/// A reanalysis stamps those with the start of their month. Even its rain is a mean there, of daily totals.
fn is_monthly_mean(field: &GribField) -> bool {
    field.timing.period.is_some_and(|period| period >= SHORTEST_MONTH_SECONDS && field.stored_step <= 86_400)
}

fn slice_of(field: &GribField) -> Slice {
    let valid = field.timing.valid_time * MICROS_PER_SECOND;
    let window_of = |seconds: i64| {
        let length = seconds * MICROS_PER_SECOND;
        if is_monthly_mean(field) && field.timing.step == field.timing.valid_time - field.timing.time {
            (valid, valid + length)
        } else {
            (valid - length, valid)
        }
    };
    Slice { run: field.timing.time * MICROS_PER_SECOND, valid, window: field.timing.period.map(window_of) }
}

impl GribCube {
    fn field(&self, index: usize) -> &GribField {
        &self.rows.fields[index].field
    }

    /// Fields that are decoded or fetched whole make one tile.
    fn tiles(&self) -> Arc<[Tile]> {
        let layout = self.rows.layouts.of(self.field(self.fields[0][0]));
        let is_seekable = self.fields.iter().flatten().all(|&index| self.field(index).supported_values().is_seekable());
        let is_at_hand = self.rows.members.iter().all(|member| !member.reader.is_remote());
        let tile_of = |band: Range<usize>| {
            let rows = if layout.with_means().is_some() { layout.rows() } else { band.len() };
            Tile { rows, values: band.len(), ranges: vec![band] }
        };
        layout.bands(if is_seekable && is_at_hand { TILE_ROWS } else { usize::MAX }).map(tile_of).collect()
    }

    fn split(field: usize, tile: &Tile) -> Split {
        Split { fields: field..field + 1, band: tile.ranges[0].clone() }
    }
}

impl CubeReader for GribCube {
    fn coordinates(&self, tile: &Tile) -> Result<Batch> {
        let field = self.field(self.fields[0][0]);
        let mut batch = Batch::of(tile.rows, coordinates(field));
        batch.retain(|key| ![TIME, STEP, VALID_TIME].contains(&key));
        self.rows.layouts.of(field).add_columns(&mut batch, tile.ranges[0].clone());
        Ok(batch)
    }

    fn read(&self, variable: usize, first: usize, wanted: Range<usize>, tile: &Tile) -> Result<Vec<Column>> {
        /// So many fields of a remote file are fetched ahead.
        const AHEAD: usize = 8;
        for &later in self.fields[variable][first..wanted.end].iter().take(AHEAD) {
            self.rows.prefetch_split(&Self::split(later, tile));
        }

        let index = self.fields[variable][first];
        let mut batch = Batch::new(tile.rows);
        self.rows.add_variables(&mut batch, &Self::split(index, tile));
        Ok(Vec::from_iter(batch.column(&self.rows.fields[index].column)?.map(|column| column.into_owned())))
    }
}
