//! Gathers the points of one field from the rows of its layer.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use grids::columns::{LATITUDE, LONGITUDE, REGION_NAME, REGION_WEIGHT, SITE_NAME};
use table::{ColumnType, Result};

use super::cells;
use crate::rows::Rows;

/// A field with more points than this is thinned.
const MOST_POINTS: usize = 2_000_000;
/// A position counts in ten-millionths of a degree.
pub(super) const UNITS_PER_DEGREE: f64 = 1e7;

/// A latitude, and a longitude from −180 up to 180.
pub(super) type Position = [i32; 2];

/// The points that fields can share.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Grid {
    pub positions: Vec<Position>,
    /// The name of each, if they are sites or regions.
    pub names: Vec<String>,
}

/// The points of a field so far. Those without a value have NaN, and show where the cells of the others end.
#[derive(Default)]
pub(super) struct Points {
    points: Vec<(Position, f32)>,
    names: Vec<String>,
    thinning: Option<Thinning>,
}

/// Keeps the first point in each square of latitude and longitude.
struct Thinning {
    side: i32,
    taken: foldhash::HashSet<Position>,
}

impl Thinning {
    fn keeps(&mut self, position: Position) -> bool {
        self.taken.insert(position.map(|degrees| degrees.div_euclid(self.side)))
    }
}

impl Points {
    pub fn len(&self) -> usize {
        self.points.len()
    }

    pub fn is_thinned(&self) -> bool {
        self.thinning.is_some()
    }

    /// Adds the rows at these `indices`.
    pub fn add(&mut self, rows: &Rows, variable: &str, indices: &[usize]) -> Result<()> {
        let degrees = [rows.typed(LATITUDE, ColumnType::Float64)?, rows.typed(LONGITUDE, ColumnType::Float64)?];
        let [latitudes, longitudes] = degrees.each_ref().map(|it| it.as_primitive::<Float64Type>());
        let values = rows.typed(variable, ColumnType::Float32)?;
        let values = values.as_primitive::<Float32Type>();
        // Cells that are kept for their regions are drawn as cells.
        let names = rows.get(SITE_NAME)?.or(if rows.has(REGION_WEIGHT) { None } else { rows.get(REGION_NAME)? });
        let names = names.as_ref().and_then(|names| names.as_string_opt::<i32>());

        for &row in indices.iter().filter(|&&row| latitudes.is_valid(row) && longitudes.is_valid(row)) {
            let longitude = (longitudes.value(row) + 180.0).rem_euclid(360.0) - 180.0;
            let position = [latitudes.value(row), longitude].map(|it| (it * UNITS_PER_DEGREE).round() as i32);
            let value = Some(values.value(row)).filter(|value| values.is_valid(row) && value.is_finite());

            // The rows before the first value and after the last may be those of another variable's grid.
            let is_before_first = value.is_none() && self.points.is_empty();
            if !is_before_first && self.thinning.as_mut().is_none_or(|thinning| thinning.keeps(position)) {
                self.points.push((position, value.unwrap_or(f32::NAN)));
                self.names.extend(names.map(|names| names.value(row).to_owned()));
            }
        }
        while self.points.len() > MOST_POINTS && self.names.is_empty() {
            self.thin();
        }
        Ok(())
    }

    fn thin(&mut self) {
        let side = self.thinning.as_ref().map_or_else(|| self.usual_step(), |thinning| thinning.side);
        let mut thinning = Thinning { side: side.saturating_mul(2), taken: Default::default() };
        self.points.retain(|&(position, _)| thinning.keeps(position));
        self.thinning = Some(thinning);
    }

    /// About how far it is from one point to the next.
    fn usual_step(&self) -> i32 {
        let step = |[(a, _), (b, _)]: &[(Position, f32); 2]| a[0].abs_diff(b[0]).max(a[1].abs_diff(b[1]));
        let mut steps: Vec<_> = self.points.array_windows().step_by(1009).map(step).collect();
        steps.sort_unstable();
        i32::try_from(steps[steps.len() / 2]).unwrap_or(1).max(1)
    }

    /// The points, and the value at each. If they lie along parallels, they are sorted and each is there once.
    pub fn finish(self) -> (Grid, Vec<f32>) {
        let Self { mut points, mut names, .. } = self;
        let length = points.iter().rposition(|(_, value)| !value.is_nan()).map_or(0, |last| last + 1);
        points.truncate(length);
        names.resize(if names.is_empty() { 0 } else { length }, String::new());

        if names.is_empty() && cells::lie_along_parallels(points.iter().map(|&(position, _)| position)) {
            points.sort_by_key(|&(position, value)| (position, value.is_nan()));
            points.dedup_by_key(|(position, _)| *position);
        }
        let (positions, values) = points.into_iter().unzip();
        (Grid { positions, names }, values)
    }
}
