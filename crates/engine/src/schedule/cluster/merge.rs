//! The last step on a cluster: committing the job, once all its shards are complete.

use super::{Merged, Outcome, Plan, Target, listed, quoted, runs};
use crate::job::grids::GridWork;
use crate::job::rainfall::RainfallWork;
use crate::job::{self, Job, TaskResult, Work};
use crate::output::{Dataset, Table};
use crate::threads::in_pool;
use crate::{Error, Event, Observer, Output, Result, format_version};

impl Plan {
    /// Publishes the shards' parts, if all are complete.
    pub fn merge(&self, observer: Observer) -> Result<Merged> {
        self.access.apply();
        let merged = in_pool(self.threads, || match &self.target {
            Target::Grids(output) => self.merge_grids(output, observer),
            Target::Rainfall { kind, dataset } => {
                let mut table = Table::new(Dataset::at(*kind, dataset.clone(), self.overwrite));
                let path = dataset.path().to_owned();
                self.merge_into::<RainfallWork>(&mut table, observer, |summary| Merged::Rainfall(summary, path))
            }
        });
        // A bucket has no lock, so a rival merge may have taken the parts away.
        if merged.is_err()
            && self.staging.uri().is_some()
            && let Some(outcome) = self.outcome()?
        {
            return Ok(Merged::Before(outcome));
        }
        merged
    }

    fn merge_grids(&self, output: &Output, observer: Observer) -> Result<Merged> {
        self.merge_into::<GridWork>(&mut output.table(self.overwrite)?, observer, |mut summary| {
            if let Output::File(_) = output {
                summary.parts = summary.parts.min(1);
            }
            Merged::Grids(Box::new(summary), output.clone())
        })
    }

    fn merge_into<W: Work>(
        &self,
        table: &mut Table,
        observer: Observer,
        describe: impl FnOnce(W::Summary) -> Merged,
    ) -> Result<Merged> {
        let staging = self.staging();
        let _lock = table.lock(observer)?;
        if let Some(outcome) = self.outcome()? {
            staging.clear()?;
            return Ok(Merged::Before(outcome));
        }
        table.update()?;
        let job = self.checked(staging.plan::<Job<W>>()?)?;
        let prefix = job.work.staging_prefix();

        // An earlier merge may have committed the job, and then been cut short.
        let own_load =
            table.snapshot().loads.iter().rev().map(|(_, load)| load).find(|load| load.job == job.id.short());
        let merged = if job.work.has_lost_rows(job.base, table.snapshot()) {
            return Err(Error::Selection(
                "an earlier merge has failed; plan again, which keeps the shards' work".into(),
            ));
        } else if let Some(load) = own_load {
            Merged::Before(Outcome { files_loaded: load.files, rows: load.rows, rejected: load.rejected.clone() })
        } else {
            let results = self.all_results(&job)?;
            let finished = job.finish(results, staging.clone(), &|_| {})?;
            if !job::commit(table, std::slice::from_ref(&finished), observer)? {
                return Err(self.overtaken());
            }
            describe(W::summary(finished, table))
        };

        let outcome = merged.outcome();
        for notice in &outcome.rejected {
            observer(Event::Rejected(notice));
        }
        self.home.remove_temp_files()?;
        self.home.replace(format_version::to_json(&Self { outcome: Some(outcome), ..self.clone() }))?;
        staging.clear()?;
        job::remove_spent_stagings::<W>(table, prefix)?;
        Ok(merged)
    }

    /// The result of each task of `job`. It is an error if one is missing.
    fn all_results<W>(&self, job: &Job<W>) -> Result<Vec<TaskResult>> {
        let mut results = self.results()?;
        let missing = self.lacking_among(&results);
        if missing.is_empty() {
            return job.tasks.iter().map(|task| results.remove(&task.name).ok_or_else(|| self.overtaken())).collect();
        }
        if self.staging().shard(missing[0]).size()?.is_none() {
            return Err(self.overtaken());
        }
        let path = quoted(&self.home.to_string());
        let words = runs(&missing, |first, last| format!("{{{first}..{last}}}"));
        Err(Error::Selection(format!(
            "nothing is merged, as {} of {} shards are not complete: {}; run them with \
             `for i in {}; do weather-mv shard {path} --shard_index $i; done`, or repeat the command that submitted them",
            missing.len(),
            self.shards(),
            listed(&missing),
            words.join(" "),
        )))
    }
}

impl Merged {
    fn outcome(&self) -> Outcome {
        match self {
            Self::Grids(summary, _) => {
                Outcome { files_loaded: summary.files_loaded, rows: summary.rows, rejected: summary.rejected.clone() }
            }
            Self::Rainfall(summary, _) => {
                let rows = summary.tables.iter().map(|(_, rows)| rows).sum();
                Outcome { files_loaded: summary.files_loaded, rows, rejected: summary.rejected.clone() }
            }
            Self::Before(outcome) => outcome.clone(),
        }
    }
}
