//! The scan of gridded files: GRIB, NetCDF, Zarr and GeoTIFF. The crate `grids` reads each single file.

mod builder;
mod headers;
mod merge;
mod open_files;
pub(crate) mod periods;
mod read_ahead;
mod reader;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use grids::columns::{FIRST_STEP, IMPORT_TIME, LONGITUDE, TIME, URI};
use grids::periods::Cube;
use grids::{ColumnChange, Conventions, FileSummary, Fingerprint, LongitudeRange, TimeRanges};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use store::{CHANGED, FileMeta, Share};
use table::{Batch, Column, Filter, Query, Schema, Value};

pub(crate) use self::builder::{Headers, ScanBuilder, Unfit};
pub(crate) use self::headers::read_headers;
pub(crate) use self::merge::groups_sharing_keys;
pub(crate) use self::open_files::{OpenFile, OpenFiles, Purpose};
use self::periods::{OpenInputs, SourcePeriods};
use self::reader::GridReader;
use super::{Reader, Scan, SplitRange};
use crate::{Error, Notice, Result};

/// Files whose headers have been read, and whose columns have been united into one schema.
#[derive(Serialize, Deserialize)]
pub(crate) struct GridScan {
    pub files: Arc<OpenFiles>,
    pub import_time: Timestamp,
    pub schema: Schema,
    /// Those of the selection, with the range of longitudes if the files have decided that.
    pub conventions: Conventions,
    pub sources: Vec<GridSource>,
    /// For each earlier load whose files some periods need, the files with its selection.
    #[serde(default)]
    pub earlier_files: Vec<Arc<OpenFiles>>,
    #[serde(skip)]
    pub open_inputs: OpenInputs,
}

/// A version of a file, and how much the selection takes from it. Times are in microseconds since 1970.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct GridSource {
    pub file: FileMeta,
    pub splits: usize,
    pub rows: u64,
    pub values: u64,
    /// The earliest and the latest `time` that are selected.
    pub times: Option<(i64, i64)>,
    /// The earliest `time` in the file, whatever the selection.
    pub first_time: Option<i64>,
    /// The latest `time` in the file, whatever the selection.
    pub last_time: Option<i64>,
    /// Whether it is compressed or an archive.
    pub is_packed: bool,
    pub fields_read: usize,
    pub fields_written: usize,
    /// The times that are left out although the selection takes them.
    pub skipped_times: TimeRanges,
    /// Stands for the selected values of a Zarr store, which has no etag in a bucket.
    pub fingerprint: Option<Fingerprint>,
    /// The other files whose variables are on its rows. The figures above are those of all together.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub merged: Vec<FileMeta>,
    /// What gives its columns the table's units.
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub changes: Arc<[ColumnChange]>,
    /// See [`FileSummary::row_keys`].
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub row_keys: Box<[u64]>,
    /// If values are combined along time, its rows are these periods. The figures above are then theirs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub periods: Option<Arc<SourcePeriods>>,
    /// What those are planned from, and the earliest and the latest valid time in that.
    #[serde(skip)]
    pub cubes: Arc<[Cube]>,
    #[serde(skip)]
    pub valid_times: Option<(i64, i64)>,
    /// The ranges that its longitudes need, if the table has yet to choose one.
    #[serde(skip)]
    pub longitude_ranges: BTreeSet<LongitudeRange>,
}

impl GridSource {
    pub fn of(file: &FileMeta, opened: &OpenFile, conventions: &Conventions) -> grids::Result<Self> {
        let &FileSummary { splits, rows, values, times, first_time, last_time, fields_read, fields_written, .. } =
            opened.scan.summary();
        let is_range_open = conventions.longitude_range.is_none() && !conventions.is_legacy;
        Ok(Self {
            file: file.clone(),
            splits,
            rows,
            values,
            times,
            first_time,
            last_time,
            is_packed: opened.index.unpacked_bytes() > 0,
            fields_read,
            fields_written,
            skipped_times: opened.skipped_times.clone(),
            fingerprint: None,
            merged: Vec::new(),
            changes: Arc::default(),
            row_keys: opened.scan.summary().row_keys.iter().copied().collect(),
            periods: None,
            cubes: opened.scan.summary().cubes.clone(),
            valid_times: opened.scan.summary().valid_times,
            longitude_ranges: if is_range_open { opened.scan.longitude_ranges()? } else { BTreeSet::new() },
        })
    }

    /// Whether some of its rows may pass the filters, as far as that is known without opening it.
    fn may_pass(&self, query: &Query) -> bool {
        let times = self.times.and_then(|(first, last)| Some(Value::time(first)?..=Value::time(last)?));
        query.filters.iter().all(|filter| match (&*filter.column, &times) {
            (TIME, Some(times)) => filter.keeps_null || filter.may_pass(times),
            (URI, _) => filter.passes(Some(&Value::Text(self.file.uri.clone()))),
            _ => true,
        })
    }
}

impl GridScan {
    /// All splits of a source.
    pub fn whole(&self, source: usize) -> SplitRange {
        SplitRange { source, splits: 0..self.sources[source].splits }
    }

    pub fn has_periods(&self) -> bool {
        !self.files.selection.periods.is_off()
    }

    pub fn rows(&self) -> u64 {
        self.sources.iter().map(|source| source.rows).sum()
    }

    /// Fails if the source is no longer the version that was indexed, so that rows never mix two versions.
    pub fn check_unchanged(&self, source: usize) -> Result<()> {
        let GridSource { file, fingerprint, last_time, merged, .. } = &self.sources[source];
        let check = || {
            merged.iter().try_for_each(FileMeta::check_unchanged)?;
            let Some(fingerprint) = fingerprint.filter(|_| file.is_remote()) else {
                return Ok(file.check_unchanged()?);
            };
            let now = OpenFile::of(file, &self.files.selection)?;
            if now.scan.still_has(*last_time, fingerprint)? { Ok(()) } else { Err(changed()) }
        };
        check().map_err(|cause| Error::reading(&file.uri, cause))
    }

    fn is_whole(&self, range: &SplitRange) -> bool {
        range.splits.len() == self.sources[range.source].splits
    }

    /// The range as a fraction of its file.
    fn share(&self, range: &SplitRange) -> Share {
        Share { range: range.splits.clone(), of: self.sources[range.source].splits }
    }

    fn open(&self, range: &SplitRange) -> grids::Result<Arc<OpenFile>> {
        let source = &self.sources[range.source];
        let opened = self.files.open_with(&source.file, &source.merged, &source.skipped_times)?;
        if self.is_whole(range) {
            self.files.close(&source.file);
        } else {
            self.files.keep_open(&source.file, &opened);
        }
        let summary = opened.scan.summary();
        if summary.splits == source.splits && summary.rows == source.rows { Ok(opened) } else { Err(changed()) }
    }

    /// What makes the columns of a file those of the table, given the changes that are its `own`.
    fn changes<'a>(&self, own: &'a [ColumnChange]) -> impl Iterator<Item = Cow<'a, ColumnChange>> + use<'a> {
        // If no file has needed a range so far, this changes only what the samples of longitudes have missed.
        let range = self.conventions.longitude_range.unwrap_or(LongitudeRange::To180);
        let of_longitudes = (!self.conventions.is_legacy).then(|| Cow::Owned(ColumnChange::of_longitudes(range)));
        own.iter().map(Cow::Borrowed).chain(of_longitudes)
    }

    /// The part of `query` that the file can apply to its own columns.
    fn query_for(&self, source: &GridSource, query: &Query) -> Query {
        let mut query = query.clone();
        if !self.conventions.is_legacy {
            let range = self.conventions.longitude_range.unwrap_or(LongitudeRange::To180);
            let stored = |filter: Filter| {
                if *filter.column == *LONGITUDE { range.filter_before_wrapping(filter) } else { filter }
            };
            query.filters = query.filters.into_iter().map(stored).collect();
        }
        for change in &*source.changes {
            query.filters.retain(|filter| filter.column != change.key && filter.column != change.new_key);
            if let Some(columns) = query.columns.as_mut().filter(|columns| columns.contains(&change.new_key)) {
                columns.insert(change.key.clone());
            }
        }
        query
    }

    /// Adds the columns that say where the rows of `batch` came from.
    fn add_provenance(&self, source: &GridSource, batch: &mut Batch) {
        batch.push(IMPORT_TIME.into(), Column::timestamp(self.import_time.as_microsecond()));
        batch.push(URI.into(), Column::text(&source.file.uri));
        if let Some(first_time) = source.first_time {
            batch.push(FIRST_STEP.into(), Column::timestamp(first_time));
        }
    }

    fn decode_all(&self, range: &SplitRange) -> grids::Result<()> {
        let opened = self.open(range)?;
        opened.index.content().digest(&self.sources[range.source].file, &self.share(range))?;
        for split in range.splits.clone() {
            for column in opened.scan.read(split)?.columns() {
                column?;
            }
        }
        Ok(())
    }

    fn check(&self, range: &SplitRange, is_suspect: bool) -> Result<()> {
        let mut damage = Ok(());
        if is_suspect {
            damage =
                self.decode_all(range).map_err(|cause| Error::reading(&self.sources[range.source].file.uri, cause));
        }
        // A change explains damage, so it is reported first. A file that several tasks read is checked after the last.
        if is_suspect || self.is_whole(range) {
            self.check_unchanged(range.source)?;
        }
        damage
    }
}

impl Scan for GridScan {
    fn splits(&self, query: &Query) -> Result<Vec<SplitRange>> {
        let sources = (0..self.sources.len()).filter(|&source| self.sources[source].may_pass(query));
        Ok(sources.map(|source| self.whole(source)).collect())
    }

    fn read(self: Arc<Self>, ranges: Vec<SplitRange>, query: &Query) -> Reader {
        if self.has_periods() {
            return periods::read(self, ranges, query);
        }
        Box::new(GridReader::new(self, ranges, query.clone()))
    }

    fn find_fault(&self, range: &SplitRange, is_suspect: bool) -> Result<Option<Notice>> {
        self.files.cancel.check()?;
        if let Some(periods) = &self.sources[range.source].periods {
            periods::check_unchanged(periods)?;
            return self.check_unchanged(range.source).map(|()| None).map_err(Error::into_damage);
        }
        match self.check(range, is_suspect) {
            Ok(()) => Ok(None),
            Err(Error::Rejected(notice)) => Ok(Some(notice)),
            Err(error) => Err(error),
        }
    }

    fn is_remote(&self) -> bool {
        self.sources.iter().any(|source| source.file.is_remote())
    }

    fn prefetch(&self, ranges: &[SplitRange]) {
        if !self.has_periods() {
            reader::prefetch(self, ranges);
        }
    }

    fn close(&self, source: usize) {
        let GridSource { file, merged, periods, .. } = &self.sources[source];
        periods.iter().for_each(|periods| self.open_inputs.close(periods));
        self.files.close(file);
        std::iter::once(file).chain(merged).for_each(|file| self.files.drop_fetched(file));
    }
}

fn changed() -> grids::Error {
    grids::Error::BadInput(CHANGED.to_owned())
}
