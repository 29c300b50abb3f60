//! The commit that records what some finished jobs have loaded.

use std::collections::{BTreeMap, HashMap, HashSet};

use store::Digest;

use super::{GridWork, NewVersion, copies};
use crate::job::Finished;
use crate::log::{Action, Commit, LoadInfo, Part, Replacement, Snapshot, Source, SourceId, ZarrGrowth};
use crate::output::NewPart;
use crate::scan::grids::GridSource;

/// See [`Work::to_commit`](crate::job::Work::to_commit).
pub(super) fn of(jobs: &[Finished<GridWork>], snapshot: &Snapshot) -> Option<Commit> {
    let Some((load, add_selection)) = load_info(jobs, snapshot) else { return Some(Commit::default()) };
    let has_other_periods =
        snapshot.period_flags().is_some_and(|flags| flags != jobs[0].job.work.scan.files.selection.periods.flags());
    if has_other_periods || repeats_rows(jobs, snapshot) {
        return None;
    }
    let mut schema = snapshot.schema.clone();
    let mut conventions = snapshot.conventions.clone();
    let mut builder = Builder { snapshot, sources: Vec::new(), parts: Vec::new(), replacements: Vec::new() };
    for finished in jobs {
        // Another run may have given one of the new columns another name, type or unit, or chosen other conventions.
        let scan = &finished.job.work.scan;
        if !finished.tally.contents.is_empty() {
            if !schema.unite_named(&scan.schema) {
                return None;
            }
            let ours = scan.conventions.to_remember();
            conventions = Some(ours.following(conventions.as_ref().unwrap_or(&ours)).ok()?);
        }
        builder.add(finished);
    }

    let mut changes = Vec::new();
    if schema != snapshot.schema {
        changes.push(Action::SetSchema(schema));
    }
    if conventions != snapshot.conventions {
        changes.extend(conventions.map(Action::SetConventions));
    }
    let layout = jobs[0].job.work.layout_to_remember.or(&snapshot.layout);
    if layout != snapshot.layout {
        changes.push(Action::SetLayout(layout));
    }
    changes.extend(jobs.iter().flat_map(|finished| finished.job.work.touched.clone()).map(Action::Touch));
    changes.extend(builder.sources.into_iter().map(Action::AddSource));
    changes.extend(builder.parts);

    let rejected_before = snapshot.loads.last().map(|(_, last)| &last.rejected);
    let has_new_rejections = !load.rejected.is_empty() && rejected_before != Some(&load.rejected);
    if changes.is_empty() && !has_new_rejections {
        return Some(Commit::default());
    }
    let actions = add_selection.into_iter().chain([Action::AddLoad(load)]).chain(changes).collect();
    Some(Commit { actions, replacements: builder.replacements })
}

struct Builder<'a> {
    snapshot: &'a Snapshot,
    sources: Vec<Source>,
    parts: Vec<Action>,
    replacements: Vec<Replacement>,
}

impl Builder<'_> {
    fn add(&mut self, Finished { job, staging, tally }: &Finished<GridWork>) {
        let work = &job.work;
        self.sources.extend(work.copies.iter().cloned());
        let mut ids = HashMap::new();
        let mut copies = Vec::new();
        for (&index, &content) in &tally.contents {
            let id = self.snapshot.next_source_id() + self.sources.len() as SourceId;
            let version = &work.versions[index];
            let source = version.record(&work.scan.sources[index], content);
            copies.extend(version.copies.iter().map(|file| source.copied_to(file, id)));
            self.sources.push(source);
            self.sources.extend(version.merged.iter().cloned());
            self.add_replacements(id, version);
            ids.insert(index, id..=id + version.merged.len() as SourceId);
        }
        self.sources.extend(copies);

        let columns = Part::columns_of(&work.scan.schema);
        for staged in &tally.parts {
            let sources = staged.sources.iter().flat_map(|source| ids[source].clone()).collect();
            let part = Part::new(String::new(), staged.rows, staged.bytes, columns, sources);
            let new = NewPart::in_layout(part, staging.staged_as(&staged.name), &work.layout.layout, staged.partition);
            let (part, staged) = new.named(self.snapshot.version + 1, self.parts.len());
            self.parts.push(Action::AddPart { part, staged });
        }
    }

    fn add_replacements(&mut self, by: SourceId, version: &NewVersion) {
        let mut by_kind = BTreeMap::<_, Vec<_>>::new();
        for it in version.supersedes.iter().chain(&version.takes_over) {
            by_kind.entry((it.is_at_all_times, it.keeps_other_sites)).or_default().push(it.source);
        }
        for ((is_at_all_times, keeps_other_sites), ids) in by_kind {
            let replaced = ids.into_iter().collect();
            self.replacements.push(Replacement { by, replaced, is_at_all_times, keeps_other_sites });
        }
    }
}

impl NewVersion {
    /// What the log is to say of this version of `source`.
    pub(super) fn record(&self, source: &GridSource, content: Digest) -> Source {
        let Self { origin, sample, times, variables, .. } = *self;
        let growth = ZarrGrowth { last_time: source.last_time, fingerprint: source.fingerprint };
        Source {
            file: source.file.clone(),
            content,
            sample,
            origin,
            times,
            variables,
            skipped_times: (!source.skipped_times.is_empty()).then(|| Box::new(source.skipped_times.clone())),
            growth: source.file.is_zarr.then(|| Box::new(growth)),
            row_keys: source.row_keys.clone(),
        }
    }
}

/// Whether one of the jobs has a copy of a file that another has loaded, or a file that should share its rows.
/// The commits that their plans did not know of count as other jobs.
fn repeats_rows(jobs: &[Finished<GridWork>], snapshot: &Snapshot) -> bool {
    let base = jobs.iter().map(|finished| finished.job.base).min().unwrap_or_default();
    let since_base = snapshot.versions_since(base).filter(|version| !version.is_copy());
    let mut seen: HashSet<_> = since_base.flat_map(|version| marks_of(version.source)).collect();
    if seen.is_empty() && jobs.len() == 1 {
        return false;
    }

    for Finished { job, tally, .. } in jobs {
        let mut own = Vec::new();
        for (&index, &content) in &tally.contents {
            let version = &job.work.versions[index];
            own.extend(marks_of(&version.record(&job.work.scan.sources[index], content)));
            own.extend(version.merged.iter().flat_map(marks_of));
        }
        if own.iter().any(|mark| seen.contains(mark)) {
            return true;
        }
        seen.extend(own);
    }
    false
}

/// Something that two sources have in common only if they are copies, or if they share rows.
#[derive(PartialEq, Eq, Hash)]
enum Mark {
    Content { sample: u64, proof: Digest },
    Rows(u64),
}

fn marks_of(source: &Source) -> impl Iterator<Item = Mark> {
    let proofs = copies::proofs(&source.file, source.content);
    let of_content = proofs.filter_map(|proof| Some(Mark::Content { sample: source.sample?, proof }));
    of_content.chain(source.row_keys.iter().copied().map(Mark::Rows))
}

/// The record of the load that `jobs` make together, and the action that stores its selection if that is new.
fn load_info(jobs: &[Finished<GridWork>], snapshot: &Snapshot) -> Option<(LoadInfo, Option<Action>)> {
    let first = &jobs.first()?.job;
    let selection = &first.work.scan.files.selection;
    let (selection_id, add_selection) = snapshot.selection_id(selection);
    let summaries = || jobs.iter().map(|finished| &finished.tally.summary);
    let load = LoadInfo {
        job: first.id.short(),
        import_time: first.work.scan.import_time,
        selection: Some(selection_id),
        dates: selection.dates,
        files: summaries().map(|summary| summary.files_loaded).sum(),
        rows: summaries().map(|summary| summary.rows).sum(),
        rejected: summaries().flat_map(|summary| summary.rejected.clone()).collect(),
    };
    Some((load, add_selection))
}
