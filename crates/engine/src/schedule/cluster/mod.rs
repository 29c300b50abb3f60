//! A load in three steps that any scheduler can run: plan, shards and merge.
//!
//! ```text
//! STATE/plans/_1a2b.json           what a [`Plan`] is opened from; it stays, and tells the outcome
//! STATE/staging-1a2b/_plan.json    the whole job, for the merge
//! STATE/staging-1a2b/_shard-7.json the tasks of one shard
//! ```
//!
//! `slurm` and `beam` only decide who calls the steps.

pub(crate) mod beam;
mod merge;
mod planning;
pub(crate) mod slurm;
mod slurm_commands;

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use store::{Digest, Location};

use super::threads::run_tasks;
use crate::format_version::{self, FORMAT_VERSION};
use crate::job::grids::GridWork;
use crate::job::rainfall::RainfallWork;
use crate::job::{Job, RELEASE, TaskResult, Work};
use crate::output::Staging;
use crate::paths::location;
use crate::threads::{in_pool, on_io_threads_if};
use crate::{Error, Notice, Observer, Output, RainfallKind, RainfallSummary, Result, Summary};

/// A load that is frozen where all machines can read it. [`Load::plan`](crate::Load::plan) and
/// [`RainfallLoad::plan`](crate::RainfallLoad::plan) make one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// Where it is kept. A copy elsewhere leads here.
    home: Location,
    staging: Location,
    #[serde(alias = "task")]
    target: Target,
    overwrite: bool,
    #[serde(default)]
    access: InputAccess,
    /// The names of the tasks of each shard.
    shards: Vec<Vec<Digest>>,
    /// It has one once it is merged.
    outcome: Option<Outcome>,
    /// The number of worker threads; by default, one for each core.
    #[serde(skip)]
    pub threads: Option<NonZeroUsize>,
}

/// The buckets and the servers of the inputs, and how to ask them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct InputAccess {
    roots: Vec<String>,
    settings: store::Access,
}

impl InputAccess {
    fn new(inputs: &[String], settings: &store::Access) -> Self {
        Self { roots: store::roots_of(inputs), settings: settings.clone() }
    }

    fn apply(&self) {
        self.settings.apply(&self.roots);
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Target {
    Grids(Output),
    Rainfall { kind: RainfallKind, dataset: Location },
}

/// What a merge has done, as the plan remembers it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Outcome {
    /// The files that gave rows.
    pub files_loaded: usize,
    /// The rows, of all tables.
    pub rows: u64,
    /// The files that added none, each with the cause.
    pub rejected: Vec<Notice>,
}

/// The result of [`Plan::merge`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Merged {
    /// Gridded files were loaded into this output.
    Grids(Box<Summary>, Output),
    /// Rainfall records were loaded into this dataset.
    Rainfall(RainfallSummary, PathBuf),
    /// An earlier merge has done it.
    Before(Outcome),
}

impl Plan {
    /// The plan at this path or URI.
    pub fn open(path: &Path) -> Result<Self> {
        let file = location(path)?;
        let json = file.read()?.ok_or_else(|| Error::Selection(format!("there is no plan at {file}")))?;
        let version = format_version::version_of(&json, &file)?;
        let plan: Self = format_version::parse(&json, &file)?;
        if plan.home != file {
            return Self::open(plan.home.path());
        }
        if version < FORMAT_VERSION && plan.outcome.is_none() {
            return Err(of_another_release());
        }
        Ok(plan)
    }

    /// The path or URI to [`open`](Self::open) it by.
    pub fn path(&self) -> &Path {
        self.home.path()
    }

    /// Stores a copy, by which it can be opened too.
    pub fn copy_to(&self, path: &Path) -> Result<()> {
        Ok(location(path)?.replace(format_version::to_json(self))?)
    }

    /// How many shards it has. Some may have nothing to do.
    pub fn shards(&self) -> usize {
        self.shards.len()
    }

    /// What the merge has done, if there has been one by now.
    pub fn outcome(&self) -> Result<Option<Outcome>> {
        Ok(Self::open(self.path())?.outcome)
    }

    /// The shards that are not complete.
    pub fn missing(&self) -> Result<Vec<usize>> {
        Ok(self.lacking_among(&self.results()?))
    }

    /// Runs one shard, from 0. It is harmless to repeat, also while another attempt runs or after the merge.
    pub fn run_shard(&self, index: usize, observer: Observer) -> Result<()> {
        let Some(tasks) = self.shards.get(index) else {
            return Err(Error::Usage(format!(
                "the plan has the shards 0 to {}, and no shard {index}",
                self.shards() - 1
            )));
        };
        if tasks.is_empty() || self.outcome.is_some() {
            return Ok(());
        }
        self.access.apply();
        let done = in_pool(self.threads, || match self.target {
            Target::Grids(_) => self.run_tasks_of::<GridWork>(index, observer),
            Target::Rainfall { .. } => self.run_tasks_of::<RainfallWork>(index, observer),
        });
        // If a merge has ended meanwhile, another attempt had done the work, and this one's files are left over.
        if self.outcome()?.is_some() { self.staging().clear() } else { done }
    }

    fn run_tasks_of<W: Work>(&self, shard: usize, observer: Observer) -> Result<()> {
        let staging = self.staging();
        let job = self.checked(format_version::read_if_usable::<Job<W>>(&staging.shard(shard))?)?;
        let names = job.tasks.iter().map(|task| task.name).collect();
        run_tasks(&job, &staging, &names, usize::MAX, observer)?;
        Ok(())
    }

    /// A job that was read from the staging, if it was still there and this release can run it.
    fn checked<W>(&self, job: Option<Job<W>>) -> Result<Job<W>> {
        let job = job.ok_or_else(|| self.overtaken())?;
        if job.release == RELEASE { Ok(job) } else { Err(of_another_release()) }
    }

    fn staging(&self) -> Staging {
        Staging::at(self.staging.clone())
    }

    /// The results that there are so far, by the names of their tasks.
    fn results(&self) -> Result<HashMap<Digest, TaskResult>> {
        let staging = self.staging();
        let find = |&task: &Digest| Some(TaskResult::find(&staging, task).transpose()?.map(|result| (task, result)));
        on_io_threads_if(self.staging.uri().is_some(), || self.shards.concat().par_iter().filter_map(find).collect())
    }

    fn lacking_among(&self, results: &HashMap<Digest, TaskResult>) -> Vec<usize> {
        let is_complete = |shard: usize| self.shards[shard].iter().all(|task| results.contains_key(task));
        (0..self.shards.len()).filter(|&shard| !is_complete(shard)).collect()
    }

    fn overtaken(&self) -> Error {
        Error::Selection(format!("another load has overtaken the plan {}; plan again to load what remains", self.home))
    }
}

fn of_another_release() -> Error {
    Error::Selection("the plan was made by another release of weather-mv; plan again".to_owned())
}

/// A word for each run of consecutive numbers: its only number, or what `span` makes of its first and last.
fn runs(sorted: &[usize], span: fn(usize, usize) -> String) -> Vec<String> {
    let word = |run: &[usize]| if let [only] = run { only.to_string() } else { span(run[0], run[run.len() - 1]) };
    sorted.chunk_by(|a, b| a + 1 == *b).map(word).collect()
}

/// Sorted numbers in the form `0-3,7`.
fn listed(sorted: &[usize]) -> String {
    runs(sorted, |first, last| format!("{first}-{last}")).join(",")
}

/// The text as one word for a POSIX shell.
fn quoted(text: &str) -> String {
    let is_plain =
        !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"%+,-./:=@_".contains(&byte));
    if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
