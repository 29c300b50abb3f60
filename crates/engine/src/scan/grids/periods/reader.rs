//! Makes the batches of periods. A variable is added up when its column is read.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use arrow_array::{ArrayRef, Float64Array};
use grids::columns::period_key;
use grids::periods::{self, Recipe, SliceId, Statistic, Tile};
use rayon::prelude::*;
use store::{CHANGED, Digest};
use table::{Batch, Column, Pattern, Query, SourceError};

use super::{Group, PeriodInput, SourcePeriods};
use crate::scan::grids::{GridScan, OpenFile, Purpose};
use crate::scan::{Chunk, Reader, SplitRange};
use crate::threads::lock;
use crate::{Error, Result};

/// This many inputs stay open, if those that had to be unpacked take no more than this much temporary space.
const MOST_OPEN: usize = 128;
const MOST_UNPACKED_BYTES: u64 = 8 << 30;

/// The inputs that were used last, by their numbers. The last is the latest.
#[derive(Default)]
pub(crate) struct OpenInputs(Mutex<VecDeque<(usize, Arc<OpenFile>)>>);

impl OpenInputs {
    /// No lock is held while a file is opened, because that may wait for other threads.
    fn get(&self, number: usize, open: impl FnOnce() -> grids::Result<Arc<OpenFile>>) -> grids::Result<Arc<OpenFile>> {
        let known = lock(&self.0).iter().rfind(|(own, _)| *own == number).map(|(_, file)| file.clone());
        let file = known.map_or_else(open, Ok)?;

        let mut files = lock(&self.0);
        files.retain(|(own, _)| *own != number);
        let unpacked = |files: &VecDeque<(usize, Arc<OpenFile>)>| {
            files.iter().map(|(_, it)| it.index.unpacked_bytes()).sum::<u64>()
        };
        while files.len() >= MOST_OPEN || unpacked(&files) > MOST_UNPACKED_BYTES {
            files.pop_front();
        }
        files.push_back((number, file.clone()));
        Ok(file)
    }

    pub fn close(&self, periods: &SourcePeriods) {
        lock(&self.0).retain(|(own, _)| periods.input(*own).is_none());
    }
}

impl SourcePeriods {
    fn input(&self, number: usize) -> Option<&PeriodInput> {
        self.inputs.binary_search_by_key(&number, |(own, _)| *own).ok().map(|index| &self.inputs[index].1)
    }
}

/// Fails if a file that the periods read is no longer the version that was planned.
pub(crate) fn check_unchanged(periods: &SourcePeriods) -> Result<()> {
    let check = |(_, input): &(usize, PeriodInput)| input.file.check_unchanged().map_err(|cause| damaged(input, cause));
    periods.inputs.iter().try_for_each(check)
}

pub(crate) fn read(scan: Arc<GridScan>, ranges: Vec<SplitRange>, query: &Query) -> Reader {
    let query = query.clone();
    let splits = ranges.into_iter().flat_map(|range| range.splits.clone().map(move |split| (range.clone(), split)));
    Box::new(splits.map(move |(range, split)| chunk_of(&scan, &range, split, &query)))
}

fn chunk_of(scan: &Arc<GridScan>, range: &SplitRange, split: usize, query: &Query) -> Result<Chunk> {
    scan.files.cancel.check()?;
    let source = &scan.sources[range.source];
    let periods = source.periods.clone().expect("the scan is of periods");
    let mut chunk = Chunk { source: range.source, tables: vec![Vec::new()], ..Chunk::default() };
    chunk.files = usize::from(split + 1 == source.splits);
    if split == range.splits.start && scan.files.purpose == Purpose::Load {
        let digest = || -> std::io::Result<Digest> {
            scan.files.content(&source.file)?.digest(&source.file, &scan.share(range))
        };
        chunk.digest = digest().map_err(|cause| Error::reading(&source.file.uri, cause).into_damage())?;
    }

    let group = periods.groups.partition_point(|group| group.end() <= split);
    if let Some(first_split) = periods.groups.get(group).map(|group| group.first_split) {
        let reader = Arc::new(SplitReader { scan: scan.clone(), periods, group, tile: split - first_split });
        let mut batch = reader.coordinates()?;
        reader.add_variables(&mut batch, query)?;
        scan.add_provenance(source, &mut batch);
        batch.retain(|key| query.wants(key) && scan.schema.column(key).is_some());
        chunk.tables[0].push(batch);

        let (input, file) = reader.open(reader.group().periods[0].any_slice.input)?;
        chunk.notes = Some((input.file.uri.clone(), file.scan.summary().decoding_notes.clone()));
    }
    Ok(chunk)
}

fn damaged(input: &PeriodInput, cause: impl Into<grids::Error>) -> Error {
    Error::reading(&input.file.uri, cause).into_damage()
}

/// Reads one tile of one group of periods.
struct SplitReader {
    scan: Arc<GridScan>,
    periods: Arc<SourcePeriods>,
    group: usize,
    tile: usize,
}

impl SplitReader {
    fn group(&self) -> &Group {
        &self.periods.groups[self.group]
    }

    fn tile(&self) -> &Tile {
        &self.group().tiles[self.tile]
    }

    fn open(&self, number: usize) -> Result<(&PeriodInput, Arc<OpenFile>)> {
        let input = self.periods.input(number).expect("its recipes name it");
        let files = input.selection.map_or(&self.scan.files, |index| &self.scan.earlier_files[index]);
        let open = || {
            let opened = files.open_with(&input.file, &[], &input.skipped_times)?;
            files.close(&input.file);
            files.drop_fetched(&input.file);
            if opened.scan.summary().rows == input.rows {
                Ok(opened)
            } else {
                Err(grids::Error::BadInput(CHANGED.to_owned()))
            }
        };
        let file = self.scan.open_inputs.get(number, open).map_err(|cause| damaged(input, cause))?;
        Ok((input, file))
    }

    /// The columns that say where and when the rows are. Each period has all rows of the tile in turn.
    fn coordinates(&self) -> Result<Batch> {
        let Group { calendar, ids, periods, .. } = self.group();
        let SliceId { input, cube, .. } = periods[0].any_slice;
        let (input, file) = self.open(input)?;
        let read = || -> grids::Result<Batch> {
            let mut batch = file.scan.read_coordinates(cube, self.tile())?;
            for change in self.scan.changes(&input.changes) {
                change.apply(&mut batch)?;
            }
            Ok(batch.repeated(ids.len())?)
        };
        let mut batch = read().map_err(|cause| damaged(input, cause))?;
        for (key, values) in periods::time_columns(ids, *calendar, &self.scan.files.selection.periods) {
            batch.push(key.into(), self.by_period(values));
        }
        Ok(batch)
    }

    fn by_period(&self, values: ArrayRef) -> Column {
        Column::Pattern(Pattern { values, repeat: self.tile().rows })
    }

    fn recipes_of(&self, key: &str) -> Vec<Option<&Recipe>> {
        self.group().periods.iter().map(|period| period.recipes.iter().find(|recipe| *recipe.key == *key)).collect()
    }

    /// A variable that has statistics is added up at once, so that all its columns come from one reading.
    fn add_variables(self: &Arc<Self>, batch: &mut Batch, query: &Query) -> Result<()> {
        let recipes = self.group().periods.iter().flat_map(|period| &period.recipes);
        let mut with_statistics = Vec::new();
        for key in recipes.map(|recipe| recipe.key.clone()).collect::<BTreeSet<_>>() {
            let recipes = self.recipes_of(&key);
            let seconds: Float64Array = recipes.iter().map(|&recipe| recipe?.seconds).collect();
            if self.scan.schema.column(&period_key(&key)).is_some() {
                batch.push(period_key(&key), self.by_period(Arc::new(seconds)));
            }

            let mut statistics = Vec::from_iter(self.scan.files.selection.periods.statistics.iter().copied());
            statistics
                .retain(|it| query.wants(&it.key_for(&key)) && recipes.iter().flatten().all(|it| it.has_statistics()));
            if statistics.is_empty() {
                let reader = self.clone();
                batch.defer(key.clone(), move || reader.reduce(&key, &[]).map(|mut columns| columns.remove(0)));
            } else {
                with_statistics.push((key, statistics));
            }
        }

        let reduced: Vec<_> =
            with_statistics.par_iter().map(|(key, statistics)| self.reduce(key, statistics)).collect();
        for ((key, statistics), columns) in with_statistics.iter().zip(reduced) {
            let columns = columns.map_err(|cause| Error::writing("a period".as_ref(), table::Error::Source(cause)))?;
            let keys = std::iter::once(key.clone()).chain(statistics.iter().map(|it| it.key_for(key)));
            keys.zip(columns).for_each(|(key, column)| batch.push(key, column));
        }
        Ok(())
    }

    fn reduce(&self, key: &str, statistics: &[Statistic]) -> std::result::Result<Vec<Column>, SourceError> {
        let kind = self.scan.schema.column(key).expect("the schema has all variables").field.kind;
        let allow_partial = self.scan.files.selection.periods.allow_partial;
        let read = |first, wanted| Ok(self.read_slices(first, wanted)?);
        periods::reduce(&self.recipes_of(key), statistics, allow_partial, self.tile().rows, kind, &read)
    }

    /// The slices have the units of the table.
    fn read_slices(&self, first: SliceId, wanted: Range<usize>) -> Result<Vec<Column>> {
        self.scan.files.cancel.check()?;
        let (input, file) = self.open(first.input)?;
        let slices = file.scan.read_slices(first, wanted, self.tile()).map_err(|cause| damaged(input, cause))?;
        let key = &file.scan.summary().cubes[first.cube].variables[first.variable].key;
        Ok(match input.changes.iter().find(|change| change.key == *key) {
            Some(change) => slices.into_iter().map(|slice| change.changed(slice)).collect(),
            None => slices,
        })
    }
}
