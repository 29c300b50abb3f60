//! The job that loads gridded files.
//!
//! `plan` makes it, and `rerun` decides what to do with a file that the table has seen before. `copies` and `overlaps`
//! compare files with each other, and `merge` groups those that share rows. `periods` finds what new files change along time.
//! `tasks` cuts the work, `tally` adds up the results, and `commit` records them.

mod commit;
mod copies;
mod merge;
mod overlaps;
mod periods;
mod plan;
mod rerun;
mod tally;
mod tasks;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use store::{Digest, FileMeta};

pub(crate) use self::plan::{GridPlanner, ImportTime, Request};
use self::tally::Tally;
use super::{Finished, Job, Task, TaskResult, Work};
use crate::log::{Commit, Layout, Origin, Part, Snapshot, Source, SourceId, SourceTimes};
use crate::output::{PartFormat, PartLayout, Staging, Table};
use crate::scan::Scan;
use crate::scan::grids::GridScan;
use crate::{Event, Observer, Result, Summary};

pub(crate) const STAGING_PREFIX: &str = "staging";

#[derive(Serialize, Deserialize)]
pub(crate) struct GridWork {
    pub scan: Arc<GridScan>,
    /// What the rerun rules have found for each source of the scan.
    versions: Vec<NewVersion>,
    /// A digest of the request, if a later run of the same request may resume this one.
    resumable_as: Option<Digest>,
    #[serde(skip)]
    resumed_staging: Option<Staging>,
    pub layout: PartLayout,
    /// The settings that a folder keeps for later loads.
    layout_to_remember: Layout,
    joins_tiny_parts: bool,
    /// The keys of the variables and positions that the sources have, each with the first source that has it.
    variables: BTreeMap<Arc<str>, usize>,
    /// Files that have the content which was loaded before, but another etag.
    touched: Vec<FileMeta>,
    /// The records of files that have turned out to be copies of what the table has.
    copies: Vec<Source>,
    /// What the headers have told.
    pub summary: Summary,
}

/// The fields that a [`Source`] has too mean the same here.
#[derive(Clone, Serialize, Deserialize)]
struct NewVersion {
    origin: Origin,
    sample: Option<u64>,
    times: SourceTimes,
    variables: u64,
    supersedes: Vec<Superseded>,
    /// The sources whose rows it supersedes because it has made their periods again.
    #[serde(default)]
    takes_over: Vec<Superseded>,
    /// The other files of the job that have the same content.
    copies: Vec<FileMeta>,
    /// The records of the files that are merged with it.
    merged: Vec<Source>,
}

/// An earlier source that loses rows. See [`Replacement`](crate::log::Replacement).
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Superseded {
    source: SourceId,
    is_at_all_times: bool,
    keeps_other_sites: bool,
}

impl GridWork {
    /// Adds the figures of these sources to `summary`, as files that are loaded.
    pub fn count_as_loaded(&self, sources: impl Iterator<Item = usize>, summary: &mut Summary) {
        for source in sources {
            summary.files_loaded += 1 + self.scan.sources[source].merged.len();
            summary.new_versions += usize::from(!self.versions[source].supersedes.is_empty());
            summary.fields_read += self.scan.sources[source].fields_read;
            summary.fields_written += self.scan.sources[source].fields_written;
        }
    }
}

impl Work for GridWork {
    type Tally = Tally;
    type Summary = Summary;

    fn scan(&self) -> Arc<dyn Scan> {
        self.scan.clone()
    }

    fn formats(&self) -> Vec<PartFormat> {
        vec![self.layout.format()]
    }

    fn staging_prefix(&self) -> &'static str {
        STAGING_PREFIX
    }

    fn start_event(&self) -> Event<'static> {
        Event::Planned { files: self.scan.sources.len(), rows: self.scan.rows() }
    }

    fn effort(&self, task: &Task) -> u64 {
        tasks::effort(&task.ranges, &self.scan.sources)
    }

    fn only(&self, tasks: &mut [Task]) -> Self {
        let mut sources = Vec::new();
        let mut new_indices = HashMap::new();
        for range in tasks.iter_mut().flat_map(|task| &mut task.ranges) {
            let new_index = *new_indices.entry(range.source).or_insert(sources.len());
            if new_index == sources.len() {
                sources.push(self.scan.sources[range.source].clone());
            }
            range.source = new_index;
        }
        let GridScan { files, import_time, schema, conventions, earlier_files, .. } = &*self.scan;
        Self {
            scan: Arc::new(GridScan {
                files: files.clone(),
                import_time: *import_time,
                schema: schema.clone(),
                conventions: conventions.clone(),
                sources,
                earlier_files: earlier_files.clone(),
                open_inputs: Default::default(),
            }),
            layout: self.layout.clone(),
            resumed_staging: None,
            versions: Vec::new(),
            variables: BTreeMap::new(),
            layout_to_remember: Layout::default(),
            touched: Vec::new(),
            copies: Vec::new(),
            summary: Summary::default(),
            ..*self
        }
    }

    fn is_overtaken(&self, base: u32, snapshot: &Snapshot) -> bool {
        let is_loaded_since = |uri: &str| snapshot.versions_of(uri).last().is_some_and(|newest| newest.commit > base);
        if snapshot.version <= base {
            return false;
        }
        let has_deleted_since = snapshot.deletions.last().is_some_and(|&(commit, _)| commit > base);
        let replaces_rows = self.versions.iter().any(|it| !it.supersedes.is_empty() || !it.takes_over.is_empty());
        let mut files = self.scan.sources.iter().flat_map(|source| std::iter::once(&source.file).chain(&source.merged));
        has_deleted_since && replaces_rows || files.any(|file| is_loaded_since(&file.uri))
    }

    fn has_lost_rows(&self, base: u32, snapshot: &Snapshot) -> bool {
        let mut newest = self.scan.sources.iter().filter_map(|source| snapshot.versions_of(&source.file.uri).pop());
        newest.any(|version| version.commit > base && !version.is_complete)
    }

    fn resumed_staging(&self) -> Option<&Staging> {
        self.resumed_staging.as_ref()
    }

    fn tally(job: &Job<Self>, results: Vec<TaskResult>, staging: &Staging, observer: Observer) -> Result<Tally> {
        Tally::of(job, results, staging, observer)
    }

    fn to_commit(jobs: &[Finished<Self>], snapshot: &Snapshot) -> Option<Commit> {
        commit::of(jobs, snapshot)
    }

    fn summary(finished: Finished<Self>, table: &mut Table) -> Summary {
        let mut summary = finished.tally.summary;
        summary.notes.extend(table.backend.take_notes());
        let columns = Part::columns_of(&table.snapshot().schema);
        let is_uneven = table.snapshot().parts.iter().any(|part| part.columns != columns);
        summary.needs_union_by_name = is_uneven && table.backend.folder().is_some();
        summary
    }
}
