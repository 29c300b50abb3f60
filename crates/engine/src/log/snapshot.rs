//! The state of a table after some commit.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use grids::{Conventions, Dates, Selection, TimeRanges};
use serde::{Deserialize, Serialize};
use store::Digest;
use table::Schema;

use super::{Action, Commit, Deletion, Layout, LoadInfo, Origin, Part, Source, SourceId};

/// A checkpoint has the long lists in blocks of their own, and all other fields as JSON.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Snapshot {
    /// The number of the last commit, or 0.
    pub version: u32,
    pub schema: Schema,
    pub layout: Layout,
    /// A table has them from its first rows on, unless an earlier format has stored those.
    pub conventions: Option<Conventions>,
    pub delta_log: Option<DeltaLog>,
    selections: BTreeMap<u64, Arc<Selection>>,
    /// Each deletion, with the number of its commit.
    pub deletions: Vec<(u32, Deletion)>,
    /// Each load, with the number of its commit.
    #[serde(skip)]
    pub loads: Vec<(u32, LoadInfo)>,
    #[serde(skip)]
    pub(super) sources: Vec<SourceEntry>,
    /// The parts with the current rows.
    #[serde(skip)]
    pub parts: Vec<Part>,
    /// The parts with the rows that have been superseded.
    #[serde(skip)]
    pub history: Vec<Part>,
    /// The newest source of each file, by the digest of its URI.
    #[serde(skip)]
    pub(super) newest: HashMap<u64, SourceId>,
    /// The number of the commit that the last checkpoint has.
    #[serde(skip)]
    pub(super) checkpoint: u32,
    #[serde(skip)]
    pub(super) actions_since_checkpoint: usize,
}

/// The Delta log that follows a table's own.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct DeltaLog {
    pub table_id: Digest,
    /// The commit that is its version 0.
    pub first_commit: u32,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SourceEntry {
    pub source: Source,
    /// Its index in the loads.
    load: u32,
    /// The source before it whose URI has the same digest.
    previous: Option<SourceId>,
    is_complete: bool,
}

/// A source, with what the table knows of its load.
#[derive(Clone, Copy)]
pub(crate) struct Version<'a> {
    pub id: SourceId,
    pub source: &'a Source,
    pub load: &'a LoadInfo,
    /// The number of its commit.
    pub commit: u32,
    /// It is false if someone has deleted one of its parts.
    pub is_complete: bool,
}

impl Version<'_> {
    pub fn is_copy(&self) -> bool {
        matches!(self.source.origin, Origin::CopyOf(_))
    }

    /// The times at which its load has taken whatever the file had.
    pub fn requested_times(&self) -> TimeRanges {
        let dates = TimeRanges::from(self.load.dates);
        self.source.skipped_times.as_ref().map_or(dates.clone(), |skipped| dates.without(skipped))
    }

    /// Whether it may have rows at some of these times.
    pub fn overlaps(&self, times: &TimeRanges) -> bool {
        self.source.times.ranges().overlaps(times)
    }
}

impl Snapshot {
    /// Applies the commit with the number `version`.
    pub fn apply(&mut self, version: u32, commit: &Commit) {
        self.version = self.version.max(version);
        self.actions_since_checkpoint += commit.actions.len();
        self.take_parts_away(commit);
        for action in &commit.actions {
            match action {
                Action::AddSelection { id, selection } => {
                    self.selections.insert(*id, selection.clone());
                }
                Action::AddLoad(load) => self.loads.push((version, load.clone())),
                Action::AddSource(source) => self.add_source(source.clone()),
                Action::Touch(file) => {
                    if let Some(newest) = self.versions_of(&file.uri).last().map(|version| version.id) {
                        self.sources[newest as usize].source.file = file.clone();
                    }
                }
                Action::MarkIncomplete(ids) => self.mark_incomplete(ids.iter()),
                Action::Delete(deletion) => self.deletions.push((version, deletion.clone())),
                Action::SetSchema(schema) => self.schema = schema.clone(),
                Action::SetLayout(layout) => self.layout = layout.clone(),
                Action::SetConventions(conventions) => self.conventions = Some(conventions.clone()),
                Action::StartDeltaLog(id) => self.delta_log = Some(DeltaLog { table_id: *id, first_commit: version }),
                Action::AddPart { part, .. } => self.parts.push(part.clone()),
                Action::AddHistoryPart { part, .. } => self.history.push(part.clone()),
                Action::MoveToHistory { .. }
                | Action::RemovePart { .. }
                | Action::RemoveHistoryPart { .. }
                | Action::ForgetPart { .. }
                | Action::Rearrange
                | Action::SetRunMetadata(_) => {}
            }
        }
    }

    fn take_parts_away(&mut self, commit: &Commit) {
        let moved: HashSet<_> = commit.moved_parts().collect();
        if !moved.is_empty() {
            self.history.extend(self.parts.extract_if(.., |part| moved.contains(part.name.as_str())));
        }
        let removed: HashSet<_> = commit.removed_parts().chain(commit.forgotten_parts()).collect();
        if !removed.is_empty() {
            self.parts.retain(|part| !removed.contains(part.name.as_str()));
        }
        let removed: HashSet<_> = commit.removed_history_parts().chain(commit.forgotten_parts()).collect();
        if !removed.is_empty() {
            self.history.retain(|part| !removed.contains(part.name.as_str()));
        }
    }

    fn add_source(&mut self, source: Source) {
        let id = self.next_source_id();
        let previous = self.newest.insert(key_of(&source.file.uri), id);
        let load = self.loads.len().saturating_sub(1) as u32;
        self.sources.push(SourceEntry { source, load, previous, is_complete: true });
    }

    pub fn mark_incomplete(&mut self, ids: impl Iterator<Item = SourceId>) {
        for id in ids {
            if let Some(entry) = self.sources.get_mut(id as usize) {
                entry.is_complete = false;
            }
        }
    }

    pub fn next_source_id(&self) -> SourceId {
        self.sources.len() as SourceId
    }

    /// What has been recorded of the file at `uri`, from the oldest to the newest.
    pub fn versions_of(&self, uri: &str) -> Vec<Version<'_>> {
        let newest = self.newest.get(&key_of(uri)).copied();
        let ids = std::iter::successors(newest, |&id| self.sources[id as usize].previous);
        let versions = ids.filter_map(|id| self.version(id));
        let mut versions: Vec<_> = versions.filter(|version| version.source.file.uri == uri).collect();
        versions.reverse();
        versions
    }

    /// What has been recorded of all files, from the oldest to the newest.
    pub fn versions(&self) -> impl DoubleEndedIterator<Item = Version<'_>> {
        (0..self.next_source_id()).filter_map(|id| self.version(id))
    }

    /// The versions of the commits after the number `base`.
    pub fn versions_since(&self, base: u32) -> impl Iterator<Item = Version<'_>> {
        self.versions().rev().take_while(move |version| version.commit > base)
    }

    pub fn version(&self, id: SourceId) -> Option<Version<'_>> {
        let entry = self.sources.get(id as usize)?;
        let (commit, load) = self.loads.get(entry.load as usize)?;
        Some(Version { id, source: &entry.source, load, commit: *commit, is_complete: entry.is_complete })
    }

    /// The selection of a load, without its dates.
    pub fn selection_of(&self, load: &LoadInfo) -> Option<&Arc<Selection>> {
        self.selections.get(&load.selection?)
    }

    /// Whether some load has merged files, after which all do.
    pub fn merges_files(&self) -> bool {
        self.selections.values().any(|selection| selection.merge)
    }

    /// The flags that say which periods its rows stand for, if it has loaded any gridded file.
    pub fn period_flags(&self) -> Option<String> {
        let first = self.versions().next()?;
        Some(self.selection_of(first.load)?.periods.flags())
    }

    /// The regions that it has the means of.
    pub fn regions(&self) -> impl Iterator<Item = &grids::Regions> {
        self.selections
            .values()
            .filter_map(|selection| selection.regions.as_ref())
            .filter(|regions| !regions.keep_cells)
    }

    /// Whether its rows are combined along time, so that their times need not be those of their files.
    pub fn has_periods(&self) -> bool {
        self.selections.values().any(|selection| !selection.periods.is_off())
    }

    /// The id of `selection`, whatever its dates and conventions, and the action that stores it if the table lacks it.
    pub fn selection_id(&self, selection: &Selection) -> (u64, Option<Action>) {
        let mut undated = selection.clone();
        undated.dates = Dates::default();
        undated.conventions = Conventions::default();
        // The values are compared because another release may spell the same selection in another way.
        if let Some((id, _)) = self.selections.iter().find(|(_, known)| ***known == undated) {
            return (*id, None);
        }
        let id = Digest::of_json(&undated).short();
        (id, Some(Action::AddSelection { id, selection: Arc::new(undated) }))
    }
}

pub(super) fn key_of(uri: &str) -> u64 {
    Digest::of_bytes(uri.as_bytes()).short()
}
