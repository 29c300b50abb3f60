//! The second step of a job: running one task, which writes the batches of a scan to Parquet parts.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use grids::DecodingNotes;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use store::{Digest, Location, TempFile};
use table::{Batch, Query};

use super::{Job, Work};
use crate::output::{PartFormat, PartsWriter, Staging, WrittenPart};
use crate::scan::{Scan, SplitRange};
use crate::{Error, Event, Notice, Observer, Result};

/// The splits that go into one part of each table and partition: several whole files, or a piece of a large one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Task {
    /// A digest of all that decides its rows. Work that is staged under this name need not be done again.
    pub name: Digest,
    pub ranges: Vec<SplitRange>,
}

/// What has become of a task. It knows a source by the index of its range in the task, because a shard gives its sources
/// other indices than the whole job does.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct TaskResult {
    pub parts: Vec<StagedPart>,
    /// For each range, the digest of what was read. It is `None` if its file is bad, and no part has rows of that.
    pub digests: Vec<Option<Digest>>,
    /// How many files were read to their end.
    pub files: usize,
    pub rejected: Vec<Notice>,
    /// What decoding has shown of the files.
    pub notes: Vec<Notice>,
    /// Whether an earlier run has done the work.
    #[serde(skip)]
    pub is_resumed: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct StagedPart {
    /// Its name in the staging.
    pub name: String,
    /// The index of its table in the scan.
    pub table: usize,
    pub partition: Option<i64>,
    pub rows: u64,
    pub bytes: u64,
    /// The ranges of its task that it has rows of.
    pub sources: Vec<usize>,
    /// The indices of the columns that are NULL in every row.
    pub empty_columns: Vec<usize>,
}

impl TaskResult {
    /// The result in `staging`, if its parts are there too, in the sizes that it states.
    pub fn find(staging: &Staging, task: Digest) -> Result<Option<Self>> {
        let Some(result) = staging.result::<Self>(task)? else { return Ok(None) };
        for part in &result.parts {
            if staging.folder.join(&part.name).size()? != Some(part.bytes) {
                return Ok(None);
            }
        }
        Ok(Some(result))
    }

    /// Takes over a task's result and its parts from another staging. Returns whether there was one to take.
    pub fn take_over(from: &Staging, to: &Staging, task: Digest) -> Result<bool> {
        let Some(result) = Self::find(from, task)? else { return Ok(false) };
        let both_locations = |part: &StagedPart| (from.folder.join(&part.name), to.folder.join(&part.name));
        // The other run may still be alive, and remove its files at any time. The task then runs again.
        if Location::publish(&result.parts.iter().map(both_locations).collect::<Vec<_>>()).is_err() {
            return Ok(false);
        }
        to.store_result(task, &result)?;
        Ok(true)
    }

    /// Makes the parts durable, and then stores the result.
    pub fn store(&self, staging: &Staging, task: Digest, parts: Vec<TempFile>) -> Result<()> {
        parts.into_iter().try_for_each(TempFile::keep)?;
        staging.store_result(task, self)
    }

    /// Adds what decoding has shown of the files at these URIs. A note is given once, with its first file.
    pub fn add_notes(&mut self, notes_by_uri: Vec<(String, DecodingNotes)>) {
        for (uri, notes) in notes_by_uri {
            for note in notes.to_vec() {
                if self.notes.iter().all(|known| known.message != note) {
                    self.notes.push(Notice::new(&uri, note));
                }
            }
        }
    }

    pub fn rows(&self) -> u64 {
        self.parts.iter().map(|part| part.rows).sum()
    }
}

/// Starts the file of the part that has this name in a staging.
pub(crate) type StartFile<'a> = &'a (dyn Fn(&str) -> Result<TempFile> + Sync);

/// Runs the tasks of one job, on any number of threads at once.
pub(crate) struct TaskRunner<'a> {
    pub scan: Arc<dyn Scan>,
    formats: Vec<PartFormat>,
    observer: Observer<'a>,
}

impl<'a> TaskRunner<'a> {
    pub fn new<W: Work>(job: &Job<W>, observer: Observer<'a>) -> Self {
        observer(job.work.start_event());
        Self { scan: job.work.scan(), formats: job.work.formats(), observer }
    }

    /// How many tasks may run at once.
    pub fn most_at_once(&self) -> usize {
        self.formats.iter().map(PartFormat::most_writers).min().unwrap_or(usize::MAX)
    }

    /// Writes the task's rows. If a file turns out to be bad, the parts are begun again without it.
    ///
    /// It also returns the files that are still to be put at their destinations.
    pub fn run(&self, task: &Task, start_file: StartFile) -> Result<(TaskResult, Vec<TempFile>)> {
        let mut progress = ProgressReported::default();
        let mut sound: Vec<_> = (0..task.ranges.len()).collect();
        let mut rejected = Vec::new();
        loop {
            let written = self.write(task, &sound, start_file, &mut progress);
            let is_suspect = match &written {
                Ok(_) => false,
                Err(error) if may_be_an_inputs_fault(error) => true,
                Err(_) => return written,
            };
            let find_fault = |&index: &usize| self.scan.find_fault(&task.ranges[index], is_suspect);
            let faults = sound.par_iter().map(find_fault).collect::<Result<Vec<_>>>()?;
            if faults.iter().all(Option::is_none) {
                let (mut result, files) = written.map_err(as_transient)?;
                progress.reach(result.files + rejected.len(), result.rows(), self.observer);
                result.rejected.extend(rejected);
                return Ok((result, files));
            }

            sound =
                sound.into_iter().zip(&faults).filter(|(_, fault)| fault.is_none()).map(|(index, _)| index).collect();
            rejected.extend(faults.into_iter().flatten());
        }
    }

    /// Writes the ranges of `task` that have these `indices`.
    fn write(
        &self,
        task: &Task,
        indices: &[usize],
        start_file: StartFile,
        progress: &mut ProgressReported,
    ) -> Result<(TaskResult, Vec<TempFile>)> {
        let name_of = |table: usize, number: usize| Staging::part_name(task.name, table + number * self.formats.len());
        let writer_of = |(table, format)| PartsWriter::new(format, move |number| start_file(&name_of(table, number)));
        let mut writers = self.formats.iter().enumerate().map(writer_of).collect::<Result<Vec<_>>>()?;
        let index_by_source: HashMap<_, _> = indices.iter().map(|&index| (task.ranges[index].source, index)).collect();
        let mut result = TaskResult::default();
        let mut digests = BTreeMap::<usize, Digest>::new();
        let mut decoding_notes = Vec::new();

        let ranges = indices.iter().map(|&index| task.ranges[index].clone()).collect();
        for chunk in self.scan.clone().read(ranges, &Query::default()) {
            let chunk = chunk?;
            push_to_each(&mut writers, chunk.tables, index_by_source[&chunk.source])?;
            let digest = digests.entry(chunk.source).or_default();
            *digest = [*digest, chunk.digest].into_iter().sum();
            result.files += chunk.files;
            result.rejected.extend(chunk.rejected);
            decoding_notes.extend(chunk.notes);
            progress.reach(result.files, writers.iter().map(PartsWriter::rows_written).sum(), self.observer);
        }

        let mut files = Vec::new();
        let written = writers.into_par_iter().map(PartsWriter::finish).collect::<Result<Vec<_>>>()?;
        for (table, parts) in written.into_iter().enumerate() {
            for WrittenPart { number, file, partition, rows, bytes, inputs: sources, empty_columns } in parts {
                let name = name_of(table, number);
                result.parts.push(StagedPart { name, table, partition, rows, bytes, sources, empty_columns });
                files.extend(file);
            }
        }
        result.digests = task.ranges.iter().map(|range| digests.get(&range.source).copied()).collect();
        result.add_notes(decoding_notes);
        Ok((result, files))
    }
}

/// Gives each writer the batches of its table, which come from the range at `index`.
fn push_to_each(writers: &mut [PartsWriter], tables: Vec<Vec<Batch>>, index: usize) -> Result<()> {
    let push = |(writer, batches): (&mut PartsWriter, Vec<Batch>)| {
        batches.into_iter().try_for_each(|batch| writer.push(batch, index))
    };
    if writers.len() == 1 {
        return writers.iter_mut().zip(tables).try_for_each(push);
    }
    writers.par_iter_mut().zip(tables).try_for_each(push)
}

fn may_be_an_inputs_fault(error: &Error) -> bool {
    matches!(
        error,
        Error::Rejected(_) | Error::Write { cause: table::Error::Source(_) | table::Error::Mismatch(_), .. }
    )
}

/// A file that failed once and is sound when it is read again was not at fault.
fn as_transient(error: Error) -> Error {
    match error {
        Error::Rejected(notice) => Error::Environment(notice),
        other => other,
    }
}

/// The progress within a task that the observer knows of, so that a second attempt is not counted again.
#[derive(Default)]
struct ProgressReported {
    files: usize,
    rows: u64,
}

impl ProgressReported {
    fn reach(&mut self, files: usize, rows: u64, observer: Observer) {
        let files = files.saturating_sub(self.files);
        let rows = rows.saturating_sub(self.rows);
        if files > 0 || rows > 0 {
            self.files += files;
            self.rows += rows;
            observer(Event::Advanced { files, rows });
        }
    }
}
