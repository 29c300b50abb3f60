//! A scan whose rows are periods. Its sources stay files, but each now stands for the periods that it is the first to
//! have values in, and those may read other files too.
//!
//! This module cuts planned periods into splits, and `reader` makes their batches.

mod reader;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use grids::periods::{self, Context, Cube, PeriodId, PeriodRows, Tile};
use grids::{Calendar, ColumnChange, TimeRanges};
use serde::{Deserialize, Serialize};
use store::{Digest, FileMeta};
use table::Field;

pub(super) use self::reader::{OpenInputs, check_unchanged, read};
use super::{GridScan, GridSource, Headers};
use crate::{Error, Notice, Result, Summary};

/// A split takes further periods until it reads this many values of a variable, and some whole chunks.
const LEAST_VALUES_READ: usize = 1 << 20;
const LEAST_CHUNKS: usize = 4;
/// It takes no further period once it has this many rows, or this many values.
const MOST_ROWS: usize = 1 << 21;
const MOST_VALUES: usize = 8 << 20;
/// Reading a value takes about this many times less work than writing one.
const READS_PER_WRITE: usize = 8;

/// A file that periods are made from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PeriodInput {
    pub file: FileMeta,
    /// The index of its selection among [`GridScan::earlier_files`]. It is `None` for that of the scan.
    pub selection: Option<usize>,
    skipped_times: TimeRanges,
    changes: Arc<[ColumnChange]>,
    /// The rows that it had when it was planned.
    rows: u64,
    /// Their variables have the keys that the table gives them.
    #[serde(skip)]
    pub cubes: Arc<[Cube]>,
}

/// The periods of one source.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct SourcePeriods {
    /// Those that it reads, each with its number, in the order of those.
    inputs: Vec<(usize, PeriodInput)>,
    groups: Vec<Group>,
    /// A digest of the rest.
    pub digest: Digest,
}

/// Consecutive periods of one series. Each tile of them is a split.
#[derive(Debug, Serialize, Deserialize)]
struct Group {
    first_split: usize,
    calendar: Calendar,
    tiles: Arc<[Tile]>,
    ids: Vec<PeriodId>,
    periods: Vec<PeriodRows>,
}

impl PeriodInput {
    pub fn of(source: &GridSource) -> Self {
        let mut cubes = source.cubes.to_vec();
        for variable in cubes.iter_mut().flat_map(|cube| &mut cube.variables) {
            if let Some(change) = source.changes.iter().find(|change| change.key == variable.key) {
                variable.key = change.new_key.clone();
            }
        }
        Self {
            file: source.file.clone(),
            selection: None,
            skipped_times: source.skipped_times.clone(),
            changes: source.changes.clone(),
            rows: source.rows,
            cubes: cubes.into(),
        }
    }
}

/// Plans the periods of those `inputs` whose numbers are given. Of two files that have the same time, the later URI counts.
pub(crate) fn plan(
    inputs: &[PeriodInput],
    numbers: std::ops::Range<usize>,
    context: &Context,
) -> BTreeMap<PeriodId, PeriodRows> {
    let mut numbered: Vec<_> = numbers.map(|number| (number, &*inputs[number].cubes)).collect();
    numbered.sort_by_key(|&(number, _)| &inputs[number].file.uri);
    periods::plan(&numbered, context)
}

/// A planned period, with the index of the source whose rows it becomes.
pub(crate) struct OwnedPeriod {
    pub source: usize,
    pub id: PeriodId,
    pub rows: PeriodRows,
}

impl Headers {
    /// Gives each source its periods in place of its own rows.
    pub fn take_periods(&mut self, mut planned: Vec<OwnedPeriod>, inputs: &[PeriodInput]) -> Result<()> {
        self.scan.add_statistics(&planned)?;
        self.summary.schema = self.scan.schema.clone();

        planned.sort_by_key(|period| (period.source, period.id));
        let mut planned = planned.into_iter().peekable();
        for (index, source) in self.scan.sources.iter_mut().enumerate() {
            source.take_periods(std::iter::from_fn(|| planned.next_if(|period| period.source == index)), inputs);
        }
        Ok(())
    }
}

/// Counts and explains the periods that lack values. Unless it `is_tolerant`, it fails if windows never fit the periods.
pub(crate) fn report(
    planned: &[OwnedPeriod],
    inputs: &[PeriodInput],
    is_tolerant: bool,
    summary: &mut Summary,
) -> Result<()> {
    let count = |has_rows: bool| {
        let lacking =
            planned.iter().filter(|it| !it.rows.incomplete.is_empty() && it.rows.recipes.is_empty() != has_rows);
        lacking.map(|it| (it.id.time, it.id.start)).collect::<BTreeSet<_>>().len()
    };
    summary.periods_incomplete = count(true);
    summary.periods_left_out = count(false);

    let uri_of = |input: usize| inputs[input].file.uri.as_str();
    let whole = planned.iter().flat_map(|it| &it.rows.recipes).filter(|recipe| !recipe.is_partial);
    let with_values: BTreeSet<_> = whole.map(|recipe| &recipe.key).collect();
    for OwnedPeriod { rows, .. } in planned {
        if let Some((key, input)) = &rows.straddling {
            let cause = format!(
                "the windows of its {key} reach across the starts of periods, and cannot be shared out between them; \
                 choose a longer period, or a --timezone whose periods start where windows do"
            );
            if !is_tolerant && !with_values.contains(key) {
                return Err(Error::Selection(format!("{}: {cause}", uri_of(*input))));
            }
            summary.add_note(Notice::new(uri_of(*input), cause));
        }
    }
    if let Some((key, ignored, used)) = planned.iter().find_map(|it| it.rows.duplicate.as_ref()) {
        let message = format!(
            "it has {key} at the same times and places as {}, whose values are used there; a label keeps both",
            uri_of(*used)
        );
        summary.notes.push(Notice::new(uri_of(*ignored), message));
    }
    Ok(())
}

impl GridScan {
    /// Adds the columns of `--statistics`, which have the units that the table gives their variables.
    fn add_statistics(&mut self, planned: &[OwnedPeriod]) -> Result<()> {
        let recipes = || planned.iter().flat_map(|period| &period.rows.recipes);
        let all: BTreeSet<_> = recipes().map(|recipe| &*recipe.key).collect();
        let with_statistics: BTreeSet<_> = recipes().filter(|it| it.has_statistics()).map(|it| &it.key).collect();

        let mut fields = Vec::new();
        for column in self.schema.columns().iter().filter(|column| with_statistics.contains(&column.field.key)) {
            for statistic in &self.files.selection.periods.statistics {
                let key = statistic.key_for(&column.field.key);
                if all.contains(&*key) {
                    let cause = format!(
                        "--statistics: the input has a variable {key} of its own; choose the variables with -v"
                    );
                    return Err(Error::Selection(cause));
                }
                let variable = column.field.description.as_ref().unwrap_or(&column.name);
                let description = Some(format!("{variable}, {} in the period", statistic.name()));
                fields.push(Field { key, description, ..column.field.clone() });
            }
        }
        self.schema.unite(&fields).map_err(|cause| Error::Selection(format!("--statistics: {cause}")))
    }
}

impl GridSource {
    fn take_periods(&mut self, planned: impl Iterator<Item = OwnedPeriod>, inputs: &[PeriodInput]) {
        let mut groups = Vec::<Group>::new();
        let mut numbers = BTreeSet::new();
        let mut slices_in_group = 0;
        let mut times = BTreeSet::new();
        self.rows = 0;
        self.values = 0;
        for OwnedPeriod { id, rows, .. } in planned {
            let cube = &inputs[rows.any_slice.input].cubes[rows.any_slice.cube];
            if groups.last().is_none_or(|last| last.ids[0].series != id.series || last.is_full(slices_in_group, cube)) {
                let first_split = groups.last().map_or(0, Group::end);
                let Cube { calendar, tiles, .. } = cube;
                groups.push(Group {
                    first_split,
                    calendar: *calendar,
                    tiles: tiles.clone(),
                    ids: Vec::new(),
                    periods: Vec::new(),
                });
                slices_in_group = 0;
            }

            let read = || rows.recipes.iter().flat_map(|recipe| recipe.slices());
            let slices: usize = read().map(|(_, count)| count).sum();
            numbers.extend(read().map(|(first, _)| first.input).chain([rows.any_slice.input]));
            slices_in_group += slices / rows.recipes.len().max(1);
            times.insert(id.nearest_time(cube.calendar));

            let group = groups.last_mut().expect("there is one");
            for tile in &*group.tiles {
                self.rows += tile.rows as u64;
                self.values += (tile.rows * rows.recipes.len() + tile.values * slices / READS_PER_WRITE) as u64;
            }
            group.ids.push(id);
            group.periods.push(rows);
        }

        // A source without periods has one empty split, by which a task still takes the digest of its file.
        self.splits = groups.last().map_or(1, Group::end);
        self.times = times.first().copied().zip(times.last().copied());
        self.cubes = Arc::default();
        let inputs: Vec<_> = numbers.into_iter().map(|number| (number, inputs[number].clone())).collect();
        let digest = Digest::of_json(&(&inputs, &groups));
        self.periods = Some(Arc::new(SourcePeriods { inputs, groups, digest }));
    }
}

impl Group {
    /// The index after its last split.
    fn end(&self) -> usize {
        self.first_split + self.tiles.len()
    }

    /// Whether it takes no further period, if it reads so many `slices` of each variable.
    fn is_full(&self, slices: usize, cube: &Cube) -> bool {
        let largest = self.tiles.iter().max_by_key(|tile| tile.rows).expect("a series has places");
        let rows = largest.rows * self.ids.len();
        let reads_enough =
            largest.values * slices >= LEAST_VALUES_READ && slices >= LEAST_CHUNKS * cube.slices_per_chunk;
        reads_enough || rows + largest.rows > MOST_ROWS || rows * self.periods[0].recipes.len() >= MOST_VALUES
    }
}
