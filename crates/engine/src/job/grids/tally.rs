//! Works out from the results of the tasks which files were loaded, and which parts to publish.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use store::Digest;

use super::GridWork;
use crate::job::join::join;
use crate::job::{Job, StagedPart, TaskResult};
use crate::output::Staging;
use crate::{Error, Event, Notice, Observer, Result, Summary};

pub(crate) struct Tally {
    /// The parts to publish. Their sources are indices in the scan.
    pub parts: Vec<StagedPart>,
    /// For each source that was loaded, the digest of its content.
    pub contents: BTreeMap<usize, Digest>,
    pub summary: Summary,
}

impl Tally {
    pub fn of(job: &Job<GridWork>, results: Vec<TaskResult>, staging: &Staging, observer: Observer) -> Result<Self> {
        let work = &job.work;
        let mut tally = Self { parts: Vec::new(), contents: BTreeMap::new(), summary: work.summary.clone() };
        let rejected = find_rejected(job, &results)?;
        for notice in rejected.values() {
            observer(Event::Rejected(notice));
        }

        // A piece of a large file has a part to itself, so leaving that part out leaves out no other file.
        let is_sound = |source: &usize| !rejected.contains_key(work.scan.sources[*source].file.uri.as_str());
        for (task, result) in job.tasks.iter().zip(results) {
            if !task.ranges.iter().any(|range| is_sound(&range.source)) {
                continue;
            }
            for (range, share) in task.ranges.iter().zip(result.digests) {
                if let Some(share) = share {
                    let content = tally.contents.entry(range.source).or_default();
                    *content = [*content, share].into_iter().sum();
                }
            }
            for mut part in result.parts {
                part.sources = part.sources.iter().map(|&range| task.ranges[range].source).collect();
                tally.parts.push(part);
            }
            for note in result.notes {
                tally.summary.add_note(note);
            }
        }

        if work.scan.has_periods() {
            tally.parts.retain(|part| part.rows > 0);
        } else {
            tally.summary.notes.extend(tally.note_on_empty_columns(work));
        }
        tally.summary.notes.extend(tally.notes_on_absent_attributes(work));
        if work.joins_tiny_parts {
            tally.parts.sort_by_key(|part| part.partition);
            tally.parts = join_tiny_parts(&tally.parts, staging)?;
        }
        work.count_as_loaded(tally.contents.keys().copied(), &mut tally.summary);
        tally.summary.parts = tally.parts.len();
        tally.summary.rows = tally.parts.iter().map(|part| part.rows).sum();
        tally.summary.bytes = tally.parts.iter().map(|part| part.bytes).sum();
        tally.summary.rejected.extend(rejected.into_values());
        tally.summary.rejected.sort();
        Ok(tally)
    }

    /// Names the `--attributes` that no loaded file has, as happens after a typo.
    fn notes_on_absent_attributes(&self, work: &GridWork) -> Vec<Notice> {
        let Some(&first_source) = self.contents.keys().next().filter(|_| !self.parts.is_empty()) else {
            return Vec::new();
        };
        let columns = work.layout.schema.columns();
        let is_absent = |name: &&String| {
            let index = columns.iter().position(|column| *column.field.key == **name);
            index.is_none_or(|index| self.parts.iter().all(|part| part.empty_columns.contains(&index)))
        };
        let note = |name| {
            let message = format!("no file has the attribute {name}; `weather-mv inspect` lists those that they have");
            Notice::new(&work.scan.sources[first_source].file.uri, message)
        };
        work.scan.files.selection.labels.attributes.iter().filter(is_absent).map(note).collect()
    }

    /// Names the columns that the files have, but that are NULL in every row that was loaded.
    fn note_on_empty_columns(&self, work: &GridWork) -> Option<Notice> {
        const LISTED_NAMES: usize = 20;
        let is_empty = |index: &&usize| self.parts.iter().all(|part| part.empty_columns.binary_search(index).is_ok());
        let mut names = Vec::new();
        let mut first_source = None;
        for &index in self.parts.first()?.empty_columns.iter().filter(is_empty) {
            let column = &work.layout.schema.columns()[index];
            if let Some(&source) = work.variables.get(&column.field.key).filter(|it| self.contents.contains_key(it)) {
                names.push(column.name.as_str());
                first_source.get_or_insert(source);
            }
        }

        let mut listed = names[..names.len().min(LISTED_NAMES)].join(", ");
        if names.len() > LISTED_NAMES {
            listed += &format!(" and {} more", names.len() - LISTED_NAMES);
        }
        let verb = if names.len() == 1 { "is" } else { "are" };
        let message = format!(
            "{listed} {verb} NULL in every row, because all selected values are marked as missing or lie outside the \
             valid range; select other places or times, or see the stored values of NetCDF, Zarr and GeoTIFF with \
             --xarray_open_dataset_kwargs '{{\"mask_and_scale\": false}}'"
        );
        Some(Notice::new(&work.scan.sources[first_source?].file.uri, message))
    }
}

/// The files that a task has rejected, or that have changed while several tasks read them, by their URIs.
fn find_rejected(job: &Job<GridWork>, results: &[TaskResult]) -> Result<BTreeMap<String, Notice>> {
    let scan = &job.work.scan;
    let mut rejected = BTreeMap::new();
    for notice in results.iter().flat_map(|result| &result.rejected) {
        rejected.entry(notice.uri.clone()).or_insert_with(|| notice.clone());
    }
    let pieces = job.tasks.iter().flat_map(|task| &task.ranges).filter(|range| **range != scan.whole(range.source));
    for source in pieces.map(|range| range.source).collect::<BTreeSet<_>>() {
        match scan.check_unchanged(source) {
            Err(Error::Rejected(notice)) => drop(rejected.insert(notice.uri.clone(), notice)),
            checked => checked?,
        }
    }
    for source in &scan.sources {
        let Some(cause) = rejected.get(&source.file.uri).map(Notice::to_string) else { continue };
        for file in &source.merged {
            rejected.insert(file.uri.clone(), Notice::new(&file.uri, format!("it shares its rows with {cause}")));
        }
    }
    Ok(rejected)
}

/// Larger parts are not worth copying.
fn join_tiny_parts(parts: &[StagedPart], staging: &Staging) -> Result<Vec<StagedPart>> {
    const TINY_BYTES: u64 = 1 << 20;
    const MOST_JOINED: usize = 128;
    let runs = parts.chunk_by(|a, b| a.partition == b.partition && a.bytes.max(b.bytes) < TINY_BYTES);
    let groups: Vec<_> = runs.flat_map(|run| run.chunks(MOST_JOINED)).collect();
    groups.into_par_iter().map(|group| join(&Vec::from_iter(group), None, staging)).collect()
}
