//! A whole load in this process: plan, run and commit, one after the other.

use store::{Listing, Location};

use super::csv;
use super::threads::run_job;
use crate::job::{self, Cut, Planner, TaskRunner, Work};
use crate::output::{Table, file};
use crate::scan::grids::Purpose;
use crate::{
    Error, Event, Load, Notice, Observer, Output, RainfallLoad, RainfallSummary, Result, Summary, paths, threads,
};

impl Load {
    /// Loads the files. Those that are bad are in [`Summary::rejected`], and cause no error.
    pub fn run(&self, observer: Observer) -> Result<Summary> {
        self.in_pool(|| {
            let mut table = self.output.table(self.overwrite)?;
            let mut listing = paths::list_grids(&self.inputs)?;
            loop {
                match self.load(&listing, &mut table, observer) {
                    // What has been printed cannot be taken back.
                    Err(Error::Damaged(notice)) if self.output != Output::StandardOutput => {
                        set_aside(notice, &mut listing)?
                    }
                    outcome => return outcome,
                }
            }
        })
    }

    fn load(&self, listing: &Listing, table: &mut Table, observer: Observer) -> Result<Summary> {
        let planner = self.planner(listing, Purpose::Load);
        match &self.output {
            Output::File(path) => write_file(&planner, table, &paths::location(path)?, self.overwrite, observer),
            Output::Csv(path) => csv::write_file(&planner, table, &paths::location(path)?, self.overwrite, observer),
            Output::StandardOutput => csv::print(&planner, table, observer),
            _ => run(&planner, table, observer),
        }
    }
}

/// Makes a damaged file one that the next plan rejects. It fails if the file is not listed, as one from an earlier load is not.
pub(super) fn set_aside(damage: Notice, listing: &mut Listing) -> Result<()> {
    let Some(index) = listing.files.iter().position(|file| file.uri == damage.uri) else {
        return Err(Error::Environment(damage));
    };
    listing.files.remove(index);
    listing.unreadable.push((damage.uri, damage.message));
    Ok(())
}

impl RainfallLoad {
    /// Loads the files. Those that are bad are in [`RainfallSummary::rejected`], and cause no error.
    pub fn run(&self, observer: Observer) -> Result<RainfallSummary> {
        threads::in_pool(self.threads, || {
            let mut listed = self.list(observer)?;
            run(&listed.planner, &mut listed.table, observer)
        })
    }
}

fn run<P: Planner>(planner: &P, table: &mut Table, observer: Observer) -> Result<<P::Work as Work>::Summary> {
    // Taking the lock makes a folder. Planning first leaves no new one behind if the selection fails.
    let state = table.backend.state();
    let mut early_job = None;
    if state.uri().is_none() && !state.path().exists() {
        table.update()?;
        early_job = Some(planner.plan(table, Cut::BySize, observer)?);
    }
    let lock = table.lock(observer)?;

    loop {
        table.update()?;
        let job = match early_job.take() {
            Some(job) if job.base == table.snapshot().version => job,
            _ => planner.plan(table, Cut::BySize, observer)?,
        };
        let prefix = job.work.staging_prefix();
        let staging = if lock.is_some() { job.locked_staging(table) } else { job.own_staging(table) };
        let finished = run_job(job, staging, usize::MAX, observer)?;
        let is_committed = job::commit(table, std::slice::from_ref(&finished), observer)?;
        finished.staging.clear()?;
        if is_committed {
            job::remove_spent_stagings::<P::Work>(table, prefix)?;
            return Ok(P::Work::summary(finished, table));
        }
        observer(Event::Overtaken);
    }
}

/// One task writes straight into the file, so nothing is staged beside it and nothing is copied.
fn write_file(
    planner: &job::grids::GridPlanner,
    table: &mut Table,
    target: &Location,
    overwrite: bool,
    observer: Observer,
) -> Result<Summary> {
    let job = planner.plan(table, Cut::Whole, observer)?;
    let Some(task) = job.tasks.first() else { return Ok(job.work.summary) };
    let (result, mut files) = TaskRunner::new(&job, observer).run(task, &|_| file::temp_file_for(target))?;
    let unused_staging = job.own_staging(table);
    let summary = job.finish(vec![result], unused_staging, observer)?.tally.summary;
    if let Some(temp_file) = files.pop().filter(|_| summary.files_loaded > 0) {
        file::publish(temp_file, overwrite)?;
    }
    Ok(summary)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    use crate::testing::{Bucket, days};
    use crate::{Error, Event, Summary};

    /// Loads the inputs that start with `ours`, while a rival loads those that start with `theirs` and commits first.
    fn race(bucket: &Bucket, ours: &str, theirs: &str) -> Summary {
        let has_run = AtomicBool::new(false);
        let let_the_rival_in = |event: Event| {
            if matches!(event, Event::Planned { .. }) && !has_run.swap(true, Relaxed) {
                bucket.load_of(theirs).run(&|_| {}).unwrap();
            }
        };
        bucket.load_of(ours).run(&let_the_rival_in).unwrap()
    }

    fn with_two_files() -> Bucket {
        let bucket = Bucket::new();
        bucket.put("a", days(&[(1, 10)]));
        bucket.put("b", days(&[(2, 20)]));
        bucket
    }

    #[test]
    fn rivals_with_different_files_both_commit() {
        let bucket = with_two_files();
        assert_eq!(race(&bucket, "a", "b").files_loaded, 1);
        assert_eq!(bucket.rows(), [(1, 10), (2, 20)]);
        assert_eq!(bucket.table().snapshot().version, 2);
    }

    #[test]
    fn a_run_that_is_overtaken_loads_what_remains() {
        let bucket = with_two_files();
        let summary = race(&bucket, "", "b");
        assert_eq!((summary.files_loaded, summary.files_skipped), (1, 1));
        assert_eq!(bucket.rows(), [(1, 10), (2, 20)]);
    }

    #[test]
    fn a_cancelled_run_commits_nothing_and_is_resumed() {
        let bucket = with_two_files();
        let load = bucket.load_of("");
        let cancel_when_planned = |event: Event| {
            if matches!(event, Event::Planned { .. }) {
                load.cancel.cancel();
            }
        };
        assert!(matches!(load.run(&cancel_when_planned), Err(Error::Cancelled)));
        assert_eq!(bucket.rows(), []);
        assert!(bucket.load_all().resumed);
        assert_eq!(bucket.rows(), [(1, 10), (2, 20)]);
    }

    #[test]
    fn a_bad_file_adds_no_rows_and_blocks_no_other() {
        let bucket = with_two_files();
        bucket.put("c", days(&[(3, 30)])[..60].to_vec());
        let summary = bucket.load_all();
        assert!(matches!(&summary.rejected[..], [only] if only.uri.ends_with("/c")));
        assert_eq!(bucket.rows(), [(1, 10), (2, 20)]);
    }
}
