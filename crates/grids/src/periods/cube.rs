//! A file as the times of its variables, which is how both readers describe it for periods.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use store::Digest;
use table::{Batch, Column, Field, Role};

use super::{Accumulation, Aggregation, Periods, Treatment};
use crate::calendars::Calendar;
use crate::columns::{self, DATE, STEP, TIME, TIME_LABEL, VALID_TIME};
use crate::error::bad_input;
use crate::{FileSummary, Result};

/// Variables that differ in no coordinate but time.
#[derive(Clone, Debug, Serialize)]
pub struct Cube {
    /// A digest of its places, levels, members and labels. The cubes of any files that share it make one *series*.
    pub series: Digest,
    /// The calendar of its times.
    pub calendar: Calendar,
    /// The pieces in which its places are best read. Any cube of the series can read them.
    pub tiles: Arc<[Tile]>,
    /// How many consecutive slices are stored together.
    pub slices_per_chunk: usize,
    /// Its variables.
    pub variables: Vec<CubeVariable>,
}

/// Some of the places of a series.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tile {
    /// The reader's own indices of the places.
    pub(crate) ranges: Vec<Range<usize>>,
    /// The number of rows that each time gives.
    pub rows: usize,
    /// The number of values that are read for those.
    pub values: usize,
}

/// One variable of a cube.
#[derive(Clone, Debug, Serialize)]
pub struct CubeVariable {
    /// The key of its column.
    pub key: Arc<str>,
    pub(crate) treatment: Treatment,
    pub(crate) slices: Arc<[Slice]>,
}

/// When one slice is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) struct Slice {
    /// The start of its forecast. It is the valid time if there is no step.
    pub run: i64,
    pub valid: i64,
    /// The start and the end of its window, if the file gives them.
    pub window: Option<(i64, i64)>,
}

pub(crate) trait CubeReader: Send + Sync {
    /// The columns that say where the rows of a tile are.
    fn coordinates(&self, tile: &Tile) -> Result<Batch>;

    /// The slice `first` of a variable, and those after it that are stored with it. Later calls ask for the rest of `wanted`.
    fn read(&self, variable: usize, first: usize, wanted: Range<usize>, tile: &Tile) -> Result<Vec<Column>>;
}

/// Gathers the cubes of one file.
#[derive(Default)]
pub(crate) struct Cubes {
    cubes: Vec<Cube>,
    readers: Vec<Box<dyn CubeReader>>,
    /// The columns of the results.
    fields: Vec<Field>,
    /// The keys of the coordinates that change with time.
    pub dropped: BTreeSet<Arc<str>>,
    /// The keys of the variables that have no times.
    pub timeless: Vec<Arc<str>>,
}

impl Cubes {
    /// Describes a variable of a cube that is about to be added.
    pub fn variable(
        &mut self,
        field: Field,
        treatment: Treatment,
        slices: Arc<[Slice]>,
        periods: &Periods,
    ) -> CubeVariable {
        let key = field.key.clone();
        self.fields.push(Field { kind: treatment.result_type(field.kind), ..field });

        let has_windows = treatment.window != Accumulation::None || slices.iter().any(|slice| slice.window.is_some());
        if treatment.aggregation == Aggregation::Sum || has_windows && periods.resample.is_none() {
            self.fields.push(columns::period_field(&key));
        }
        CubeVariable { key, treatment, slices }
    }

    pub fn add(&mut self, cube: Cube, reader: impl CubeReader + 'static) {
        self.cubes.push(cube);
        self.readers.push(Box::new(reader));
    }

    /// Gives `summary` the cubes, and the columns of the results in place of those of the file.
    pub fn finish(self, periods: &Periods, summary: &mut FileSummary) -> Result<Vec<Box<dyn CubeReader>>> {
        if self.cubes.is_empty() {
            return Err(bad_input!("it has no variable with times, so {} does not apply to it", periods.flags()));
        }
        if periods.zone().is_some() && self.cubes.iter().any(|cube| cube.calendar != Calendar::Proleptic) {
            return Err(bad_input!("its calendar has no time zones; leave out --timezone"));
        }
        if !self.timeless.is_empty() {
            summary.add_note(&format!("these variables have no times, and are left out: {}", self.timeless.join(", ")));
        }

        let is_kept = |field: &Field| match field.role {
            Role::Time => [TIME, TIME_LABEL, STEP, VALID_TIME].contains(&&*field.key),
            Role::Variable => false,
            _ => !self.dropped.contains(&field.key),
        };
        let coordinates = summary.take_fields().into_iter().filter(is_kept);
        let added = [columns::field(VALID_TIME)].into_iter().chain(periods.resample.map(|_| columns::date_field()));
        for field in coordinates.chain(added).chain(self.fields) {
            if periods.resample.is_some() && *field.key == *DATE && field.role != Role::Time {
                return Err(bad_input!("it has a column {DATE} of its own; choose the variables with -v"));
            }
            summary.add_field(field)?;
        }

        summary.valid_times = None;
        for slice in self.cubes.iter().flat_map(|cube| &cube.variables).flat_map(|variable| &*variable.slices) {
            summary.add_valid_time(slice.valid);
        }
        summary.cubes = self.cubes.into();
        Ok(self.readers)
    }
}
