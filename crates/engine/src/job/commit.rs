//! The last step of a job: committing it, and clearing up.

use super::{Finished, Job, Work};
use crate::output::Table;
use crate::{Observer, Result};

/// Adds all `jobs` to the table in one commit. Returns false, and adds nothing, if another run has overtaken one.
pub(crate) fn commit<W: Work>(table: &mut Table, jobs: &[Finished<W>], observer: Observer) -> Result<bool> {
    loop {
        let snapshot = table.snapshot();
        if jobs.iter().any(|Finished { job, .. }| job.work.is_overtaken(job.base, snapshot)) {
            return Ok(false);
        }
        let Some(commit) = W::to_commit(jobs, snapshot) else { return Ok(false) };
        if commit.actions.is_empty() || table.commit(commit, observer)? {
            return Ok(true);
        }
        table.update()?;
    }
}

/// Removes the stagings with this `prefix` that no run can use any more, or that have long been abandoned.
pub(crate) fn remove_spent_stagings<W: Work>(table: &Table, prefix: &str) -> Result<()> {
    // The staging whose name is the prefix itself belongs to the holder of the lock.
    for staging in table.stagings(prefix)?.iter().filter(|staging| staging.name() != prefix) {
        staging.clear_if_spent(|Job::<W> { created, base, work, .. }| {
            let snapshot = table.snapshot();
            (created, work.is_overtaken(base, snapshot) && !work.has_lost_rows(base, snapshot))
        })?;
    }
    Ok(())
}
