//! A job loads files into a table in three steps.
//!
//! 1. A [`Planner`] compares the files with a snapshot of the table, and cuts what is new into tasks.
//! 2. A [`TaskRunner`] turns each task into staged parts and a [`TaskResult`]. Tasks can run anywhere, in any order.
//! 3. [`commit`] adds the parts of one or more finished jobs to the table.
//!
//! What differs between gridded files and rainfall records is behind the trait [`Work`].

mod commit;
pub(crate) mod grids;
mod join;
pub(crate) mod rainfall;
mod task;

use std::collections::HashSet;
use std::sync::Arc;

use jiff::Timestamp;
use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use store::Digest;

pub(crate) use self::commit::{commit, remove_spent_stagings};
pub(crate) use self::task::{StagedPart, Task, TaskResult, TaskRunner};
use crate::log::{Commit, Snapshot};
use crate::output::{PartFormat, Staging, Table};
use crate::scan::Scan;
use crate::{Event, Observer, Result};

/// Another release may give other rows for the same task, so their work is never mixed.
pub(crate) const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// How a job is cut into tasks.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cut {
    /// By the size of the data, so that the parts are the same on any number of threads.
    BySize,
    /// Into a multiple of as many tasks as a cluster has shards.
    ForShards(usize),
    /// Into one task, which writes one file.
    Whole,
}

/// Makes the job that brings a table up to date with some files.
pub(crate) trait Planner: Sync {
    type Work: Work;

    fn plan(&self, table: &mut Table, cut: Cut, observer: Observer) -> Result<Job<Self::Work>>;
}

/// What a job loads.
pub(crate) trait Work: Serialize + DeserializeOwned + Send + Sync {
    /// What the results of all tasks add up to.
    type Tally: Send;
    type Summary: Send;

    fn scan(&self) -> Arc<dyn Scan>;

    /// The format of the parts of each table of the scan.
    fn formats(&self) -> Vec<PartFormat>;

    /// The start of the names of its stagings.
    fn staging_prefix(&self) -> &'static str;

    /// The event that tells how much there is to do.
    fn start_event(&self) -> Event<'static>;

    /// About how long a task takes, compared with the others.
    fn effort(&self, task: &Task) -> u64;

    /// As much of the work as these tasks need. They are changed to refer to the result.
    fn only(&self, tasks: &mut [Task]) -> Self;

    /// Whether the files of a task are still those that gave this result, if its name does not already say so.
    fn is_up_to_date(&self, _task: &Task, _result: &TaskResult) -> bool {
        true
    }

    /// Whether a commit after the number `base` has made the work wrong or needless.
    fn is_overtaken(&self, base: u32, snapshot: &Snapshot) -> bool;

    /// Whether a commit after the number `base` has failed to get some of its rows into the table.
    fn has_lost_rows(&self, _base: u32, _snapshot: &Snapshot) -> bool {
        false
    }

    /// The staging of the unfinished run that this one resumes.
    fn resumed_staging(&self) -> Option<&Staging> {
        None
    }

    /// Adds up the results of the tasks of `job`, which are in their order. It may join or rewrite staged parts.
    fn tally(job: &Job<Self>, results: Vec<TaskResult>, staging: &Staging, observer: Observer) -> Result<Self::Tally>;

    /// The commit that follows `snapshot`. It is `None` if the jobs no longer fit the table, and may have no actions.
    fn to_commit(jobs: &[Finished<Self>], snapshot: &Snapshot) -> Option<Commit>;

    /// What the job has done, once it has been committed to `table`.
    fn summary(finished: Finished<Self>, table: &mut Table) -> Self::Summary;
}

/// A plan that is frozen, so that it can be stored and run elsewhere.
#[derive(Serialize, Deserialize)]
pub(crate) struct Job<W> {
    /// Jobs have the same id only if they would stage the same bytes.
    pub id: Digest,
    pub release: String,
    pub created: Timestamp,
    /// The number of the last commit that the table was known to have.
    pub base: u32,
    pub cut: Cut,
    pub tasks: Vec<Task>,
    pub work: W,
}

/// A job whose tasks have all run.
pub(crate) struct Finished<W: Work> {
    pub job: Job<W>,
    pub staging: Staging,
    pub tally: W::Tally,
}

impl<W: Work> Job<W> {
    /// The `salt` tells jobs apart that have no tasks.
    fn new(work: W, tasks: Vec<Task>, base: u32, cut: Cut, salt: impl Serialize) -> Self {
        let names: Vec<_> = tasks.iter().map(|task| task.name).collect();
        let id = Digest::of_json(&(base, cut, names, salt));
        Self { id, release: RELEASE.to_owned(), created: Timestamp::now(), base, cut, tasks, work }
    }

    /// The staging that this job shares only with its own repetitions.
    pub fn own_staging(&self, table: &Table) -> Staging {
        table.staging(&format!("{}-{:.16}", self.work.staging_prefix(), self.id))
    }

    /// The staging of whichever run holds the table's lock.
    pub fn locked_staging(&self, table: &Table) -> Staging {
        table.staging(self.work.staging_prefix())
    }

    /// Stores the job in `staging`, and returns the tasks that an earlier run has left an up-to-date result of.
    pub fn stage(&self, staging: &Staging) -> Result<HashSet<Digest>> {
        let names: Vec<_> = self.tasks.iter().map(|task| task.name).collect();
        let is_locked = staging.name() == self.work.staging_prefix();
        let mut with_result = staging.begin(self, &names, is_locked)?;
        if let Some(resumed) = self.work.resumed_staging().filter(|resumed| resumed.folder != staging.folder) {
            let to_do = names.par_iter().filter(|name| !with_result.contains(name));
            let take_over = |&name: &Digest| Ok(TaskResult::take_over(resumed, staging, name)?.then_some(name));
            let taken_over = store::on_waiting_threads(|| to_do.map(take_over).collect::<Result<Vec<_>>>())?;
            with_result.extend(taken_over.into_iter().flatten());
        }
        let check = |task: &Task| {
            let result = staging.result(task.name)?;
            if result.is_some_and(|result| self.work.is_up_to_date(task, &result)) {
                return Ok(Some(task.name));
            }
            staging.remove_result(task.name)?;
            Ok(None)
        };
        let earlier = self.tasks.par_iter().filter(|task| with_result.contains(&task.name));
        earlier.map(check).filter_map(Result::transpose).collect()
    }

    /// The job of only the tasks at these indices, which keep their names.
    pub fn only(&self, indices: &[usize]) -> Self {
        let mut tasks: Vec<_> = indices.iter().map(|&index| self.tasks[index].clone()).collect();
        let work = self.work.only(&mut tasks);
        Self { tasks, work, release: self.release.clone(), ..*self }
    }

    pub fn finish(self, results: Vec<TaskResult>, staging: Staging, observer: Observer) -> Result<Finished<W>> {
        let tally = W::tally(&self, results, &staging, observer)?;
        Ok(Finished { job: self, staging, tally })
    }
}
