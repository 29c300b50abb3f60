//! What a run does with a file, given what the table holds of it.
//!
//! `versions` finds the earlier loads of the file, also under other names. `earlier` works out which times those cover,
//! and `selections` compares what they took with what is asked for now.

mod earlier;
mod selections;
#[cfg(test)]
mod tests;
mod versions;

use std::io;
use std::sync::Arc;

use grids::{FileSummary, TimeRanges};
use jiff::Timestamp;
use store::FileMeta;

use self::earlier::Earlier;
use self::selections::{FileComparer, Selections};
use self::versions::VersionFinder;
pub(super) use self::versions::has_content_of;
use super::{ImportTime, NewVersion, Request, Superseded, copies, overlaps};
use crate::log::{Origin, Snapshot, Source, SourceTimes, Version};
use crate::scan::grids::{GridSource, OpenFile, OpenFiles, Purpose};

pub(super) struct Finding {
    pub decision: Decision,
    /// Whether the file has the content that it had, but another etag.
    pub is_touched: bool,
    /// The record to store if the file has turned out to be a copy, and the URI of its original.
    pub copy: Option<(Source, String)>,
}

pub(super) enum Decision {
    Skip,
    /// Loading would hide values that the table has. The text says what to do.
    Clash(String),
    Load(Box<PlannedFile>),
}

/// It has no rows if the file is outside the selection.
pub(super) struct PlannedFile {
    pub source: GridSource,
    pub summary: FileSummary,
    pub version: NewVersion,
}

pub(super) struct Rerun<'a> {
    request: &'a Request,
    files: &'a OpenFiles,
    finder: VersionFinder<'a>,
    selections: Selections<'a>,
    /// The import time of the interrupted run that this one resumes.
    resumed: Option<Timestamp>,
    /// Whether files load again even if the table has all their rows, as they must to share those with a new file.
    pub loads_again: bool,
}

impl<'a> Rerun<'a> {
    pub fn new(snapshot: &'a Snapshot, request: &'a Request, files: &'a OpenFiles, resumed: Option<Timestamp>) -> Self {
        let finder = VersionFinder::new(snapshot, files);
        Self {
            request,
            files,
            finder,
            selections: Selections::new(snapshot, &request.selection),
            resumed,
            loads_again: false,
        }
    }

    /// Whether the file can be skipped without a byte of it being read.
    pub fn is_known_to_be_loaded(&self, file: &FileMeta) -> bool {
        let earlier = self.finder.recorded(file, || Err(io::ErrorKind::WouldBlock.into()));
        earlier.is_ok_and(|earlier| self.is_repeat(&earlier))
    }

    pub fn examine(&self, file: &FileMeta) -> grids::Result<Finding> {
        let mut earlier = self.finder.recorded(file, || self.files.content(file))?;
        let decision = if self.is_repeat(&earlier) { Decision::Skip } else { self.decide(file, &mut earlier)? };
        match &decision {
            Decision::Load(planned) if planned.source.rows > 0 => self.files.keep_fetched_if_room(file),
            _ => self.files.drop_fetched(file),
        }
        let as_copy =
            |original: Version| (original.source.copied_to(file, original.id), original.source.file.uri.clone());
        Ok(Finding { decision, is_touched: earlier.is_touched, copy: earlier.new_original.map(as_copy) })
    }

    /// Whether loads with this very selection have covered all the dates that are asked for.
    fn is_repeat(&self, earlier: &Earlier<'a>) -> bool {
        let mut covered = TimeRanges::default();
        for version in self.standing(earlier).filter(|version| self.selections.is_ours(version)) {
            covered.add(&earlier.times_covered_by(version));
        }
        earlier.is_outdated_copy || !self.loads_again && !covered.is_empty() && covered.covers(&self.dates())
    }

    fn decide(&self, file: &FileMeta, earlier: &mut Earlier<'a>) -> grids::Result<Decision> {
        let whole = self.files.open(file)?;
        if whole.scan.summary().rows == 0 {
            return Ok(Decision::Load(Box::new(self.first_version(file, &whole)?)));
        }
        let sample = copies::sample_of(file, &whole)?;
        self.finder.complete(earlier, file, &whole, sample)?;
        if earlier.is_outdated_copy {
            return Ok(Decision::Skip);
        }

        let comparer = self.selections.in_file(&whole);
        let skipped = self.times_to_skip(earlier, &comparer)?;
        if skipped.covers(&self.dates()) {
            return Ok(Decision::Skip);
        }
        let opened = if skipped.is_empty() { whole.clone() } else { self.files.open_with(file, &[], &skipped)? };
        if opened.scan.summary().rows == 0 {
            return Ok(Decision::Skip);
        }

        let mut planned = self.first_version(file, &opened)?;
        let new_times = planned.version.times.ranges().without(&skipped);
        if let Some(advice) = self.find_clash(earlier, &new_times, &comparer)? {
            return Ok(Decision::Clash(advice));
        }
        planned.version.sample = sample;
        planned.version.supersedes = self.superseded(file, earlier, &new_times, &skipped);
        if self.request.reload || earlier.same.iter().any(|version| self.asks_to_replace(version)) {
            planned.version.origin = Origin::Reloaded;
        }
        planned.summary.notes.extend(self.note_on_what_is_dropped(earlier, &new_times, &comparer)?);
        planned.summary.notes.extend(earlier.note.take());
        self.keep_for_loading(&mut planned.source, &whole, &opened)?;
        Ok(Decision::Load(Box::new(planned)))
    }

    fn keep_for_loading(&self, source: &mut GridSource, whole: &OpenFile, opened: &Arc<OpenFile>) -> grids::Result<()> {
        self.files.keep_open_if_room(&source.file, opened);
        if source.file.is_zarr && self.files.purpose != Purpose::Inspect {
            source.fingerprint = Some(whole.scan.fingerprint(source.last_time)?);
        }
        Ok(())
    }

    fn dates(&self) -> TimeRanges {
        self.request.selection.dates.into()
    }

    fn asks_to_replace(&self, version: &Version) -> bool {
        let is_this_run = Some(version.load.import_time) == self.resumed;
        match self.request.import_time {
            ImportTime::Chosen(time) if time != version.load.import_time => true,
            _ => self.request.reload && !is_this_run,
        }
    }

    /// The loads of the present content that have all their rows, and that the request leaves in force.
    fn standing<'e>(&self, earlier: &'e Earlier<'a>) -> impl Iterator<Item = &'e Version<'a>> {
        earlier.same.iter().filter(|version| version.is_complete && !self.asks_to_replace(version))
    }

    /// The times at which the table has all that is asked for, or at which the user has deleted it.
    fn times_to_skip(&self, earlier: &Earlier<'a>, comparer: &FileComparer) -> grids::Result<TimeRanges> {
        let mut sufficient = Vec::new();
        for version in self.standing(earlier).filter(|_| !self.loads_again) {
            if comparer.compare(version)?.had_all_of_ours {
                sufficient.push((version, earlier.times_covered_by(version)));
            }
        }
        let mut skipped = self.selections.times_covered_at_all_sites(&sufficient);
        if !self.request.reload {
            skipped.add(&earlier.deleted_times(&self.finder.snapshot.deletions));
        }
        Ok(skipped.within(&self.dates()))
    }

    /// Rows of the same content are replaced only by rows that have all their values, unless the user says so.
    fn find_clash(
        &self,
        earlier: &Earlier<'a>,
        new_times: &TimeRanges,
        comparer: &FileComparer,
    ) -> grids::Result<Option<String>> {
        let mut affected = Vec::new();
        let mut clashes = false;
        for version in self.standing(earlier).filter(|version| self.selections.sites_of(version).shares_any()) {
            let its_times = earlier.times_covered_by(version).within(&version.source.times.ranges());
            if !its_times.overlaps(new_times) {
                continue;
            }
            let comparison = comparer.compare(version)?;
            let takes_all_its_rows = self.dates().covers(&its_times) && self.selections.sites_of(version).others == 0;
            clashes |= !(comparison.takes_all_of_its && (comparison.had_all_of_ours || takes_all_its_rows));
            affected.push(version);
        }
        Ok(clashes.then(|| self.selections.advice_to_take_all(&affected)))
    }

    fn superseded(
        &self,
        file: &FileMeta,
        earlier: &Earlier<'a>,
        new_times: &TimeRanges,
        skipped: &TimeRanges,
    ) -> Vec<Superseded> {
        let takes_all_times = !self.request.selection.limits_times() && skipped.is_empty() && !file.is_zarr;
        let mut superseded = Vec::new();
        for version in &earlier.same {
            let keeps_other_sites = !self.request.selection.sites.is_empty() && !self.asks_to_replace(version);
            if keeps_other_sites && !self.selections.sites_of(version).shares_any() {
                continue;
            }
            // Rows are known by their import time, so those of another content with the same time could not be spared.
            let is_told_apart = earlier.other.iter().all(|other| other.load.import_time != version.load.import_time);
            let is_at_all_times = takes_all_times && is_told_apart;
            if is_at_all_times || version.overlaps(new_times) {
                superseded.push(Superseded { source: version.id, is_at_all_times, keeps_other_sites });
            }
        }
        for version in earlier.other.iter().filter(|version| version.overlaps(new_times)) {
            superseded.push(Superseded { source: version.id, is_at_all_times: false, keeps_other_sites: false });
        }
        superseded
    }

    /// Says what the rows that a reload or a correction supersedes had, and the new rows lack.
    fn note_on_what_is_dropped(
        &self,
        earlier: &Earlier<'a>,
        new_times: &TimeRanges,
        comparer: &FileComparer,
    ) -> grids::Result<Option<String>> {
        let mut replaced = Vec::new();
        for version in earlier.same.iter().filter(|version| self.asks_to_replace(version)) {
            if earlier.times_covered_by(version).overlaps(new_times) {
                replaced.push(version);
            }
        }
        if earlier.same.is_empty() {
            let last_content = earlier.other.last().map(|version| version.source.content);
            replaced.extend(earlier.other.iter().filter(|version| Some(version.source.content) == last_content));
        }
        replaced.retain(|version| version.overlaps(new_times));

        let dropped = comparer.describe_what_ours_lacks(&replaced)?;
        Ok(dropped.map(|what| format!("this selection has dropped {what}, which only the superseded rows have")))
    }

    /// The plan for a file that the table has no rows of.
    fn first_version(&self, file: &FileMeta, opened: &OpenFile) -> grids::Result<PlannedFile> {
        let summary = opened.scan.summary().clone();
        let version = NewVersion {
            origin: Origin::Loaded,
            sample: None,
            times: SourceTimes::of(&summary),
            variables: overlaps::bloom_filter_of(&summary.fields),
            supersedes: Vec::new(),
            takes_over: Vec::new(),
            copies: Vec::new(),
            merged: Vec::new(),
        };
        Ok(PlannedFile { source: GridSource::of(file, opened, &self.request.selection.conventions)?, summary, version })
    }
}
