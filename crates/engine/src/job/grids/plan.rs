//! The first step of a gridded load: which files to load, with which columns, in which tasks.

use std::collections::HashSet;
use std::sync::Arc;

use grids::{Conventions, Selection};
use jiff::Timestamp;
use rayon::prelude::*;
use serde::Serialize;
use store::{Digest, FileMeta, Listing};
use table::Schema;

use super::merge::{self, Merger};
use super::rerun::{Decision, Finding, PlannedFile, Rerun};
use super::{GridWork, NewVersion, STAGING_PREFIX, copies, overlaps, periods, tasks};
use crate::job::{Cut, Job, Planner, RELEASE, Task};
use crate::log::{Layout, Snapshot, Source};
use crate::output::{Incoming, PartLayout, Staging, Table};
use crate::scan::SplitRange;
use crate::scan::grids::{GridScan, Headers, OpenFiles, Purpose, ScanBuilder, Unfit, read_headers};
use crate::{Cancel, Error, Notice, Observer, Result, Summary};

/// The options that decide a load's rows.
#[derive(Clone, Serialize)]
pub(crate) struct Request {
    pub selection: Selection,
    pub import_time: ImportTime,
    pub reload: bool,
    pub layout: Layout,
}

/// Where the `data_import_time` of the rows comes from.
#[derive(Clone, Copy, Serialize)]
pub(crate) enum ImportTime {
    /// It is now, or the time of the interrupted run that this one resumes.
    Now,
    /// The user has named it, and so asks for a new version of the files that were loaded at other times.
    Chosen(Timestamp),
    /// The scheduler has set it.
    Scheduled(Timestamp),
}

pub(crate) struct GridPlanner<'a> {
    pub listing: &'a Listing,
    pub request: Request,
    pub purpose: Purpose,
    /// Whether no file can fail the job, whatever it holds or lacks. One that would is rejected.
    pub is_tolerant: bool,
    /// The scan of the job before this one in the same commit, whose columns and conventions this one follows.
    pub earlier_job: Option<&'a GridScan>,
    pub cancel: Cancel,
}

impl Planner for GridPlanner<'_> {
    type Work = GridWork;

    fn plan(&self, table: &mut Table, cut: Cut, observer: Observer) -> Result<Job<GridWork>> {
        let mut request = self.request.clone();
        request.selection.variables.sort();
        request.selection.variables.dedup();
        periods::check_table(table.snapshot(), &request)?;
        let note = table.backend.adapt(&mut request.selection);
        let resumable_as = match request.import_time {
            ImportTime::Scheduled(_) => None,
            _ => Some(Digest::of_json(&request)),
        };
        // What the table remembers is no part of that digest, because the interrupted run may have set it.
        request.selection.merge |= table.snapshot().merges_files();
        request.selection.conventions = self.conventions_for(table)?;
        let interrupted = resumable_as.map(|request| self.find_interrupted(table, request)).transpose()?.flatten();
        let (resumed, resumed_staging) = interrupted.unzip();

        let Examined { builder, mut versions, touched, copies, skipped_copies } =
            self.examine_files(table, &request, resumed, observer)?;
        let mut headers = builder.finish();
        report_copies(&skipped_copies, &mut headers.summary);
        if !headers.scan.has_periods() {
            headers.summary.notes.extend(overlaps::notes(&headers.scan, &versions, table.snapshot()));
        } else if !versions.is_empty() {
            periods::plan(&mut headers, &mut versions, &copies, table.snapshot(), &request, self.is_tolerant)?;
        }
        let Headers { scan, mut summary, variables } = headers;

        let files = scan.sources.iter().map(|source| (source.file.uri.as_str(), source.times)).collect();
        let layout = table.prepare(&Incoming { schema: &scan.schema, files, layout: &request.layout })?;
        summary.resumed = resumed.is_some();
        summary.notes.extend(note);
        summary.schema = layout.schema.clone();

        let tasks = named(tasks::cut(&scan.sources, cut, &layout), &scan, &layout);
        let is_folder = table.backend.folder().is_some();
        let import_time = scan.import_time;
        let work = GridWork {
            scan: Arc::new(scan),
            versions,
            resumable_as,
            resumed_staging,
            joins_tiny_parts: is_folder && (matches!(cut, Cut::ForShards(_)) || layout.layout.partitions().is_some()),
            layout,
            layout_to_remember: if is_folder { request.layout } else { Layout::default() },
            variables,
            touched,
            copies,
            summary,
        };
        Ok(Job::new(work, tasks, table.snapshot().version, cut, import_time))
    }
}

/// What has been decided about the files so far.
struct Examined<'a> {
    builder: ScanBuilder<'a>,
    versions: Vec<NewVersion>,
    touched: Vec<FileMeta>,
    /// The records of the files that have turned out to be copies of what the table has.
    copies: Vec<Source>,
    /// The URI of each of those that is skipped, with that of its original.
    skipped_copies: Vec<(String, String)>,
}

impl GridPlanner<'_> {
    /// The conventions that are asked for, with those that the table has where they are silent.
    fn conventions_for(&self, table: &Table) -> Result<Conventions> {
        let asked = &self.request.selection.conventions;
        let snapshot = table.snapshot();
        let remembered = match (self.earlier_job, &snapshot.conventions) {
            (Some(scan), _) => scan.conventions.to_remember(),
            (None, Some(remembered)) => remembered.clone(),
            _ if snapshot.next_source_id() > 0 || table.backend.has_unrecorded_rows()? => Conventions::legacy(),
            _ => return Ok(asked.clone()),
        };
        asked.following(&remembered).map_err(|flag| {
            Error::Selection(format!(
                "the output keeps the conventions that its rows were written in, and {flag} asks for others; leave that \
                 out, or load into another output"
            ))
        })
    }

    /// The import time and the staging of the latest unfinished run of the same request over some of the same files.
    fn find_interrupted(&self, table: &Table, request: Digest) -> Result<Option<(Timestamp, Staging)>> {
        let mut found = Vec::new();
        for staging in table.stagings(STAGING_PREFIX)? {
            let Some(Job::<GridWork> { work, .. }) = staging.plan()? else { continue };
            let planned: HashSet<_> = work.scan.sources.iter().map(|source| &source.file.uri).collect();
            if work.resumable_as == Some(request) && self.listing.files.iter().any(|file| planned.contains(&file.uri)) {
                found.push((work.scan.import_time, staging));
            }
        }
        Ok(found.into_iter().max_by_key(|(import_time, _)| *import_time))
    }

    fn examine_files<'a>(
        &self,
        table: &Table,
        request: &Request,
        resumed: Option<Timestamp>,
        observer: Observer<'a>,
    ) -> Result<Examined<'a>> {
        let files = OpenFiles::new(Arc::new(request.selection.clone()), self.purpose, self.cancel.clone());
        let import_time = match request.import_time {
            ImportTime::Chosen(time) | ImportTime::Scheduled(time) => Some(time),
            ImportTime::Now => resumed,
        };
        let schema = self.earlier_job.map_or(&table.snapshot().schema, |scan| &scan.schema).clone();
        let builder = ScanBuilder::new(self.listing, files.clone(), import_time, schema, observer)?;
        let mut rerun = Rerun::new(table.snapshot(), request, &files, resumed);
        let fixed_columns = (table.backend.has_fixed_types() && !self.is_tolerant).then_some(&table.snapshot().schema);

        let mut examined = Examined {
            builder,
            versions: Vec::new(),
            touched: Vec::new(),
            copies: Vec::new(),
            skipped_copies: Vec::new(),
        };
        let is_unread = |file: &FileMeta| rerun.is_known_to_be_loaded(file);
        read_headers(
            &self.listing.files,
            &files,
            observer,
            is_unread,
            |file| rerun.examine(file),
            |file, finding| {
                match finding {
                    Ok(finding) => return self.accept(file, finding, fixed_columns, &mut examined),
                    Err(notice) => examined.builder.reject(notice),
                }
                Ok(())
            },
        )?;
        let among_new_files = copies::take_out_copies(&mut examined.builder.headers, &mut examined.versions);
        examined.builder.headers.summary.files_skipped += among_new_files.len();
        examined.skipped_copies.extend(among_new_files);
        if request.selection.merge && request.selection.periods.is_off() {
            rerun.loads_again = true;
            self.merge(&rerun, &files, table.snapshot(), fixed_columns, &mut examined)?;
        }
        if !self.is_tolerant {
            examined.builder.check_selection()?;
        }
        Ok(examined)
    }

    /// A file whose types conflict with the `fixed_columns` fails the job.
    fn accept(
        &self,
        file: &FileMeta,
        finding: Finding,
        fixed_columns: Option<&Schema>,
        examined: &mut Examined,
    ) -> Result<()> {
        let uri = &file.uri;
        if finding.is_touched {
            examined.touched.push(file.clone());
        }
        if let Some((record, original)) = finding.copy {
            examined.copies.push(record);
            if let Decision::Skip = finding.decision {
                examined.skipped_copies.push((uri.clone(), original));
            }
        }
        match finding.decision {
            Decision::Skip => examined.builder.skip(),
            Decision::Clash(advice) => {
                let cause = format!("with another selection; {advice}");
                if !self.is_tolerant {
                    return Err(Error::Selection(format!("the output already holds {uri} {cause}")));
                }
                examined.builder.reject(Notice::new(uri, format!("the output already holds it {cause}")));
            }
            Decision::Load(planned) => {
                self.add(*planned, fixed_columns, examined)?;
            }
        }
        Ok(())
    }

    fn add(&self, planned: PlannedFile, fixed_columns: Option<&Schema>, examined: &mut Examined) -> Result<()> {
        let PlannedFile { source, summary, version } = planned;
        let uri = source.file.uri.clone();
        let has_rows = source.rows > 0;
        match examined.builder.add(source, summary) {
            Ok(()) if has_rows => examined.versions.push(version),
            Ok(()) => {}
            Err(Unfit::Units(cause)) if !self.is_tolerant => return Err(Error::Selection(format!("{uri}: {cause}"))),
            Err(Unfit::Columns(cause)) if fixed_columns.is_some_and(|fixed| conflicts_with(fixed, &cause)) => {
                return Err(Error::Conflict { table: "the table".to_owned(), cause: format!("{uri}: {cause}") });
            }
            Err(cause) => examined.builder.reject(Notice::new(&uri, cause)),
        }
        Ok(())
    }

    /// Replaces the files that have been accepted one by one with a source for each group that shares rows.
    fn merge(
        &self,
        rerun: &Rerun,
        files: &OpenFiles,
        snapshot: &Snapshot,
        fixed_columns: Option<&Schema>,
        examined: &mut Examined,
    ) -> Result<()> {
        const GROUPS_AT_ONCE: usize = 256;
        let groups = merge::groups(examined.builder.take_sources(), std::mem::take(&mut examined.versions), snapshot);
        let new_copies = examined.copies.clone();
        let merger = Merger::new(rerun, files, snapshot, &new_copies);
        for at_once in groups.chunks(GROUPS_AT_ONCE) {
            self.cancel.check()?;
            let outcomes: Vec<_> = at_once.par_iter().map(|group| merger.merge(group)).collect();
            for (group, outcome) in at_once.iter().zip(outcomes) {
                match outcome {
                    Ok(merged) => self.add(merged, fixed_columns, examined)?,
                    Err(grids::Error::BadInput(cause)) => {
                        group.uris().for_each(|uri| examined.builder.reject(Notice::new(uri, &cause)));
                    }
                    Err(cause) => return Err(Error::reading(group.uris().next().unwrap_or_default(), cause)),
                }
            }
        }
        Ok(())
    }
}

/// Counts the skipped `copies`, each of which comes with its original, and names the first.
fn report_copies(copies: &[(String, String)], summary: &mut Summary) {
    let [(copy, original), others @ ..] = copies else { return };
    let others = if others.is_empty() { String::new() } else { format!(", like {} more", others.len()) };
    let message = format!("it is a moved or copied file with the content of {original}, and is skipped{others}");
    summary.files_copied = copies.len();
    summary.notes.push(Notice::new(copy, message));
}

/// Whether the error is about one of the columns of `schema`, and not about one that another new file has added.
fn conflicts_with(schema: &Schema, error: &table::SchemaError) -> bool {
    match error {
        table::SchemaError::Conflict { name, .. } => schema.columns().iter().any(|column| column.name == *name),
        table::SchemaError::TooWide => true,
    }
}

/// Names each task after all that decides its rows.
fn named(tasks: Vec<Vec<SplitRange>>, scan: &GridScan, layout: &PartLayout) -> Vec<Task> {
    // A table may have remembered the conventions since an earlier attempt, which changes no row.
    let mut selection = Selection::clone(&scan.files.selection);
    selection.conventions = scan.conventions.to_remember();
    let shared = Digest::of_json(&(RELEASE, selection, scan.import_time, layout));
    let identity = |range: &SplitRange| {
        let source = &scan.sources[range.source];
        Digest::of_json(&(
            &source.file,
            &source.merged,
            &source.changes,
            &source.skipped_times,
            source.fingerprint,
            source.periods.as_ref().map(|periods| periods.digest),
            &range.splits,
        ))
    };
    let task = |ranges: Vec<SplitRange>| {
        let identities: Vec<_> = ranges.iter().map(identity).collect();
        Task { name: Digest::of_json(&(shared, identities)), ranges }
    };
    tasks.into_iter().map(task).collect()
}
