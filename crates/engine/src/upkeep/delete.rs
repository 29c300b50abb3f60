//! Removes rows from a folder and from its history, for good.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use grids::TimeRanges;
use jiff::Timestamp;
use rayon::prelude::*;
use serde::Serialize;
use store::LinkResolver;

use super::{lacks_table, until_committed, with_table};
use crate::log::{Action, Commit, Deletion, Snapshot, SourceIds};
use crate::output::{Division, Folder, Rewriter, Row, RowReader, StoredPart, Table};
use crate::paths::location;
use crate::threads::in_pool;
use crate::{Cancel, Error, Observer, Result};

/// Which rows to delete. A row must meet all the conditions that are given, of which there must be one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Delete {
    /// A folder that loads have written, which may be a URI in a bucket.
    pub folder: PathBuf,
    /// The rows whose `time` is earlier than this.
    pub before: Option<Timestamp>,
    /// The rows whose `time` is later than this.
    pub after: Option<Timestamp>,
    /// The rows of the files that match one of these globs: by name, or by path or folder if the glob has a `/`.
    pub sources: Vec<String>,
    /// Only counts the rows.
    pub dry_run: bool,
    /// The number of worker threads; by default, one for each core.
    pub threads: Option<NonZeroUsize>,
    /// Stops the work from another thread.
    pub cancel: Cancel,
}

/// What [`Delete::run`] has deleted, or would delete.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct DeleteSummary {
    /// The current rows.
    pub rows: u64,
    /// The rows that had been superseded.
    pub history_rows: u64,
    /// The files that those came from.
    pub files: Vec<String>,
}

/// Parts that lose rows, each with those rows.
type Losses<'a> = Vec<(StoredPart<'a>, Division)>;

impl Delete {
    /// A deletion that has no condition yet.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
            before: None,
            after: None,
            sources: Vec::new(),
            dry_run: false,
            threads: None,
            cancel: Cancel::default(),
        }
    }

    /// Deletes the rows. Later loads of the same files leave them out, unless they reload.
    pub fn run(&self, observer: Observer) -> Result<DeleteSummary> {
        if self.times().is_none() && self.sources.is_empty() {
            return Err(Error::Usage("say what to delete, with --before, --after or --source".to_owned()));
        }
        if self.times().is_some_and(|times| times.is_empty()) {
            let cause = "no time is both before --before and after --after; to delete both ends, run two commands";
            return Err(Error::Usage(cause.to_owned()));
        }
        in_pool(self.threads, || {
            if self.dry_run {
                return self.count();
            }
            with_table(&self.folder, observer, |table| {
                until_committed(table, |table, rewriter| self.attempt(table, rewriter))
            })
        })
    }

    fn times(&self) -> Option<TimeRanges> {
        let first = self.after.map_or(TimeRanges::NO_TIME, |after| after.as_microsecond()) + 1;
        let last = self.before.map_or(i64::MAX, |before| before.as_microsecond() - 1);
        self.before.or(self.after).map(|_| TimeRanges::between(first, last))
    }

    fn count(&self) -> Result<DeleteSummary> {
        let contents = Folder::read(location(&self.folder)?)?;
        let snapshot = &contents.snapshot;
        if snapshot.version == 0 {
            return Err(lacks_table(&self.folder));
        }
        let deletion = self.deletion(snapshot)?;
        let stored = |(part, location)| StoredPart { part, location };
        let current = self.find_rows(snapshot, &deletion, snapshot.parts.iter().zip(contents.parts).map(stored))?;
        let history = self.find_rows(snapshot, &deletion, snapshot.history.iter().zip(contents.history).map(stored))?;
        Ok(summary_of(snapshot, &current, &history))
    }

    fn attempt(&self, table: &mut Table, rewriter: &mut Rewriter) -> Result<Option<DeleteSummary>> {
        let snapshot = table.snapshot();
        let deletion = self.deletion(snapshot)?;
        let current = self.find_rows(snapshot, &deletion, snapshot.parts.iter().map(|part| rewriter.current(part)))?;
        let history = self.find_rows(snapshot, &deletion, snapshot.history.iter().map(|it| rewriter.in_history(it)))?;
        let summary = summary_of(snapshot, &current, &history);
        // A file that was merged has no rows under its own name, but its partners must no longer wait for it.
        if current.is_empty() && history.is_empty() && !snapshot.merges_files() && !snapshot.has_periods() {
            return Ok(Some(summary));
        }

        let format = snapshot.layout.format(&snapshot.schema);
        let keeps_rows = |(old, taken): &&(StoredPart, Division)| taken.rows < old.part.rows;
        rewriter.begin(snapshot, current.iter().chain(&history).map(|(old, _)| old))?;
        let rewrite = |losses: &Losses| {
            let kept = losses.par_iter().filter(keeps_rows).map(|(old, taken)| rewriter.kept_rows(old, taken, &format));
            kept.collect::<Result<Vec<_>>>()
        };

        let mut commit = Commit::of(vec![Action::Delete(deletion)]);
        for part in rewrite(&current)? {
            part.add_to(&mut commit, snapshot);
        }
        for part in rewrite(&history)? {
            part.add_to_history(&mut commit, snapshot);
        }
        commit.actions.extend(current.iter().map(|(old, _)| Action::RemovePart { name: old.part.name.clone() }));
        commit.actions.extend(history.iter().map(|(old, _)| Action::RemoveHistoryPart { name: old.part.name.clone() }));
        self.cancel.check()?;
        Ok(table.commit(commit, &|_| {})?.then_some(summary))
    }

    /// The sources that may lose rows, and the times at which they do.
    fn deletion(&self, snapshot: &Snapshot) -> Result<Deletion> {
        let mut versions: Vec<_> = snapshot.versions().filter(|version| !version.is_copy()).collect();
        let globs = self.sources.iter().map(|text| SourceGlob::new(text)).collect::<Result<Vec<_>>>()?;
        for (glob, text) in globs.iter().zip(&self.sources) {
            if !versions.iter().any(|version| glob.matches(&version.source.file.uri)) {
                let folder = self.folder.display();
                return Err(Error::Selection(format!("--source {text} matches no data_uri that {folder} has loaded")));
            }
        }
        if !globs.is_empty() {
            versions.retain(|version| globs.iter().any(|glob| glob.matches(&version.source.file.uri)));
        }
        let times = self.times();
        versions.retain(|version| snapshot.has_periods() || times.as_ref().is_none_or(|times| version.overlaps(times)));
        Ok(Deletion { sources: versions.iter().map(|version| version.id).collect::<SourceIds>(), times })
    }

    fn find_rows<'a>(
        &self,
        snapshot: &Snapshot,
        Deletion { sources, times }: &Deletion,
        parts: impl Iterator<Item = StoredPart<'a>>,
    ) -> Result<Losses<'a>> {
        let no_commit = Commit::default();
        let reader = RowReader::new(snapshot, &no_commit, &snapshot.schema, false);
        let is_deleted = |row: &Row| {
            let is_among = |times: &TimeRanges| row.nearest_time().is_some_and(|time| times.contains(time));
            let is_of_a_source = self.sources.is_empty() || row.sources.iter().any(|&id| sources.contains(id));
            is_of_a_source && times.as_ref().is_none_or(is_among)
        };
        let divide = |stored: StoredPart<'a>| {
            self.cancel.check()?;
            let is_whole = times.is_none() && stored.part.sources.iter().all(|id| sources.contains(id));
            let taken =
                if is_whole { Division::of_all_rows(stored.part) } else { reader.divide(&stored, is_deleted)? };
            Ok((stored, taken))
        };

        let affected: Vec<_> = parts.filter(|it| it.part.sources.iter().any(|id| sources.contains(id))).collect();
        let mut losses = affected.into_par_iter().map(divide).collect::<Result<Vec<_>>>()?;
        losses.retain(|(_, taken)| taken.rows > 0);
        Ok(losses)
    }
}

fn summary_of(snapshot: &Snapshot, current: &Losses, history: &Losses) -> DeleteSummary {
    let rows_of = |losses: &Losses| losses.iter().map(|(_, taken)| taken.rows).sum();
    let ids = current.iter().chain(history).flat_map(|(_, taken)| taken.sources.iter());
    let files: BTreeSet<_> = ids.filter_map(|id| snapshot.version(id)).map(|it| it.source.file.uri.clone()).collect();
    DeleteSummary { rows: rows_of(current), history_rows: rows_of(history), files: Vec::from_iter(files) }
}

/// A value of `--source`. As in a shell, `*` stays within one folder, unless the glob starts with it.
struct SourceGlob {
    /// The value as an absolute path, unless it is only a name. A file whose name has brackets equals this.
    text: String,
    matcher: GlobMatcher,
    is_name: bool,
}

impl SourceGlob {
    fn new(value: &str) -> Result<Self> {
        let is_name = !value.contains('/');
        let mut text = value.trim_end_matches('/').to_owned();
        if !is_name && !value.starts_with('*') && !store::is_remote(value) {
            let path = std::path::absolute(store::local_path(&text)).unwrap_or_default();
            text = LinkResolver::default().resolve_folders(&path).display().to_string();
        }
        let glob = GlobBuilder::new(&text).literal_separator(!value.starts_with('*')).build();
        let matcher = glob.map_err(|cause| Error::Usage(format!("--source: {cause}")))?.compile_matcher();
        Ok(Self { text, matcher, is_name })
    }

    fn matches(&self, uri: &str) -> bool {
        let is_match = |path: &Path| path == Path::new(&self.text) || self.matcher.is_match(path);
        let path = Path::new(uri);
        if self.is_name {
            path.file_name().is_some_and(|name| is_match(name.as_ref()))
        } else {
            path.ancestors().any(is_match)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Bucket, days};

    #[test]
    fn deleted_times_stay_away_when_the_file_grows_and_come_back_with_a_reload() {
        let bucket = Bucket::new();
        bucket.put("a", days(&[(1, 10), (2, 20)]));
        bucket.load_all();
        let mut delete = Delete::new(bucket.out().path());
        delete.before = Some(grids::parse_time("2020-01-02").unwrap());
        assert_eq!(delete.run(&|_| {}).unwrap().rows, 1);

        bucket.put("a", days(&[(1, 10), (2, 20), (3, 30)]));
        bucket.load_all();
        assert_eq!(bucket.rows(), [(2, 20), (3, 30)]);
        let mut load = bucket.load_of("");
        load.reload = true;
        load.run(&|_| {}).unwrap();
        assert_eq!(bucket.rows(), [(1, 10), (2, 20), (3, 30)]);
    }

    #[test]
    fn a_glob_matches_a_name_a_path_or_a_folder() {
        let matches = |glob: &str| SourceGlob::new(glob).unwrap().matches("gs://bucket/2020/a[1].nc");
        assert!(["*.nc", "a[1].nc", "gs://bucket/2020/", "gs://bucket/*/*.nc", "*/2020/*"].into_iter().all(matches));
        assert!(!["2020", "*bucket*", "gs://bucket/20", "gs://bucket/*.nc"].into_iter().any(matches));
    }
}
