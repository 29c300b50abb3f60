//! Finds and opens the files that were loaded before, and that touched periods need.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use grids::periods::keys;
use grids::{Dates, Selection, TimeRanges, conform_units};
use rayon::prelude::*;
use store::FileMeta;

use crate::job::grids::rerun::has_content_of;
use crate::job::grids::{NewVersion, copies};
use crate::log::{Snapshot, Source, SourceId, Version};
use crate::scan::grids::periods::PeriodInput;
use crate::scan::grids::{GridScan, GridSource, OpenFiles};
use crate::{Error, Result};

/// The first and the last valid time of a file.
type Span = (i64, i64);

pub(super) struct Partners<'a> {
    snapshot: &'a Snapshot,
    /// The sources that have keys, and that the user has not deleted.
    pub logged: Vec<Version<'a>>,
    /// Those that a new version of their file supersedes.
    superseded: HashSet<SourceId>,
    /// Those of them that had times which the new version lacks, as when a `latest.grib` is overwritten.
    pub overwritten: Vec<Version<'a>>,
    /// The partners that can no longer be read.
    pub gone: Vec<Version<'a>>,
    tried: HashSet<SourceId>,
    /// The files that are known as copies of each source, in which it may be found after a move.
    copies: HashMap<SourceId, Vec<&'a FileMeta>>,
    /// The selections and dates of the scan's [earlier files](GridScan::earlier_files).
    loads: Vec<(Option<u64>, Dates)>,
}

impl<'a> Partners<'a> {
    pub fn new(snapshot: &'a Snapshot, versions: &[NewVersion], new_copies: &'a [Source]) -> Self {
        let mut superseded = HashSet::new();
        let mut overwritten = Vec::new();
        for version in versions {
            for old in version.supersedes.iter().filter_map(|it| snapshot.version(it.source)) {
                superseded.insert(old.id);
                let spans = old.source.times.valid_span.zip(version.times.valid_span);
                if spans.is_some_and(|(old, new)| old.0 < new.0 || old.1 > new.1) {
                    overwritten.push(old);
                }
            }
        }

        let copies = copies::by_original(snapshot, new_copies);
        let is_deleted = |id| snapshot.deletions.iter().any(|(_, it)| it.times.is_none() && it.sources.contains(id));
        let logged = snapshot.versions().filter(|it| !it.source.row_keys.is_empty() && !is_deleted(it.id)).collect();
        Self {
            snapshot,
            logged,
            superseded,
            overwritten,
            gone: Vec::new(),
            tried: HashSet::new(),
            copies,
            loads: Vec::new(),
        }
    }

    pub fn is_superseded(&self, version: &Version) -> bool {
        self.superseded.contains(&version.id)
    }

    /// The names that its file has been seen under, with the latest first.
    fn names_of(&self, version: &Version<'a>) -> impl Iterator<Item = &'a FileMeta> {
        let copies = self.copies.get(&version.id).into_iter().flatten().rev().copied();
        std::iter::once(&version.source.file).chain(copies)
    }

    /// Whether no later version of its file has taken its place.
    fn is_current(&self, version: &Version<'a>) -> bool {
        let replaces_it = |later: &Version| {
            let spans = later.source.times.valid_span.zip(version.source.times.valid_span);
            let overlaps = spans.is_some_and(|(a, b)| a.0 <= b.1 && b.0 <= a.1);
            let has_key = |key: &u64| keys::is_period(*key) && later.source.row_keys.binary_search(key).is_ok();
            later.id > version.id && overlaps && version.source.row_keys.iter().any(has_key)
        };
        let mut versions = self.names_of(version).flat_map(|file| self.snapshot.versions_of(&file.uri));
        !self.is_superseded(version) && !versions.any(|later| replaces_it(&later))
    }

    /// The sources that have values in the `touched` periods, and the nearest in time to those and to the `new` files.
    pub fn wanted<'k>(
        &self,
        touched: &HashMap<u64, usize>,
        new: impl Iterator<Item = (&'k BTreeSet<u64>, Option<Span>)>,
    ) -> Vec<Version<'a>> {
        let has_values = |version: &&Version| version.source.row_keys.iter().any(|key| touched.contains_key(key));
        let mut wanted: Vec<_> =
            self.logged.iter().filter(has_values).filter(|it| self.is_current(it)).copied().collect();

        let mut spans_by_chain = HashMap::<u64, Vec<Span>>::new();
        let mut add = |own_keys: &mut dyn Iterator<Item = &u64>, span: Option<Span>| {
            own_keys
                .filter(|&&key| keys::is_chain(key))
                .for_each(|&key| spans_by_chain.entry(key).or_default().extend(span));
        };
        new.for_each(|(own_keys, span)| add(&mut own_keys.iter(), span));
        wanted.iter().for_each(|it| add(&mut it.source.row_keys.iter(), it.source.times.valid_span));

        let mut chains = HashMap::<u64, Vec<(Span, &Version)>>::new();
        for version in &self.logged {
            for &key in version.source.row_keys.iter().filter(|key| spans_by_chain.contains_key(key)) {
                chains.entry(key).or_default().extend(version.source.times.valid_span.map(|span| (span, version)));
            }
        }
        for (key, mut chain) in chains {
            chain.sort_by_key(|(span, _)| *span);
            for &(first, last) in &spans_by_chain[&key] {
                let (before, after) = chain.split_at(chain.partition_point(|(span, _)| span.0 <= last));
                let (before, overlapping) =
                    before.split_at(before.iter().rposition(|(span, _)| span.1 < first).map_or(0, |it| it + 1));
                let is_current = |(_, version): &&(Span, &Version<'a>)| self.is_current(version);
                let nearest = before.iter().rfind(is_current).into_iter().chain(after.iter().find(is_current));
                wanted.extend(overlapping.iter().filter(is_current).chain(nearest).map(|(_, version)| **version));
            }
        }
        wanted.sort_by_key(|version| version.id);
        wanted
    }

    /// Reads the headers of those that have not been tried yet, and gives `scan` their columns.
    pub fn open(&mut self, mut wanted: Vec<Version<'a>>, scan: &mut GridScan) -> Result<Vec<PeriodInput>> {
        wanted.retain(|version| self.tried.insert(version.id));
        let selections: Vec<_> = wanted.iter().map(|version| self.selection_index(version, scan)).collect();
        let find = |(version, &selection): (&Version<'a>, &usize)| {
            scan.files.cancel.check()?;
            match self.find(version, &scan.earlier_files[selection]) {
                Err(grids::Error::BadInput(_)) => Ok(None),
                found => found.map_err(|cause| Error::reading(&version.source.file.uri, cause)),
            }
        };
        let found = wanted.par_iter().zip(&selections).map(find).collect::<Result<Vec<_>>>()?;

        let mut inputs = Vec::new();
        for ((version, selection), found) in wanted.into_iter().zip(selections).zip(found) {
            let Some((mut source, fields)) = found else {
                self.gone.push(version);
                continue;
            };
            let failed = |cause: String| Error::Selection(format!("{}: {cause}", source.file.uri));
            let conformed = conform_units(&fields, &scan.schema, &scan.conventions).map_err(failed)?;
            scan.schema.unite(&conformed.fields).map_err(|cause| failed(cause.to_string()))?;
            source.changes = conformed.changes.into();
            inputs.push_mut(PeriodInput::of(&source)).selection = Some(selection);
        }
        Ok(inputs)
    }

    /// A partner gives what its own load took from it.
    fn selection_index(&mut self, version: &Version, scan: &mut GridScan) -> usize {
        let load = (version.load.selection, version.load.dates);
        if let Some(index) = self.loads.iter().position(|known| *known == load) {
            return index;
        }
        let ours = &scan.files.selection;
        let mut theirs = Selection::clone(self.snapshot.selection_of(version.load).unwrap_or(ours));
        theirs.dates = version.load.dates;
        theirs.conventions = ours.conventions.clone();
        theirs.periods = ours.periods.with_accumulations_of(&theirs.periods);
        if theirs.regions == ours.regions {
            theirs.regions.clone_from(&ours.regions);
        }
        scan.earlier_files.push(OpenFiles::new(Arc::new(theirs), scan.files.purpose, scan.files.cancel.clone()));
        self.loads.push(load);
        self.loads.len() - 1
    }

    /// The file with the content that was loaded, and its columns.
    fn find(&self, version: &Version<'a>, files: &OpenFiles) -> grids::Result<Option<(GridSource, Vec<table::Field>)>> {
        let mut skipped = version.source.skipped_times.as_deref().cloned().unwrap_or_default();
        if let Some(last_time) = version.source.growth.as_ref().and_then(|growth| growth.last_time) {
            skipped.add(&TimeRanges::between(last_time + 1, i64::MAX));
        }
        for known in self.names_of(version) {
            let now = store::find_again(known).map_err(|cause| grids::Error::Environment(cause.to_string()))?;
            let Some(file) = now else { continue };
            if file.is_zarr || file == *known || has_content_of(version.source, &file, || files.content(&file))? {
                let opened = files.open_with(&file, &[], &skipped)?;
                let source = GridSource::of(&file, &opened, &files.selection.conventions)?;
                return Ok(Some((source, opened.scan.summary().fields.clone())));
            }
        }
        Ok(None)
    }

    /// See [`Context::lost_ends`](grids::periods::Context::lost_ends).
    pub fn lost_ends(&self) -> HashMap<u64, Vec<i64>> {
        let mut ends = HashMap::<_, Vec<_>>::new();
        for Version { source, .. } in self.gone.iter().chain(&self.overwritten) {
            for &key in source.row_keys.iter().filter(|&&key| keys::is_chain(key)) {
                ends.entry(key).or_default().extend(source.times.valid_span.map(|(_, last)| last));
            }
        }
        ends
    }
}
