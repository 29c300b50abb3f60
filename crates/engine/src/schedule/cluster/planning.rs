//! The first step on a cluster: planning a job, and dealing its tasks to shards.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::num::NonZeroUsize;

use rayon::prelude::*;
use store::Digest;

use super::{InputAccess, Plan, Target};
use crate::job::{Cut, Job, Planner, Work};
use crate::output::Table;
use crate::scan::grids::Purpose;
use crate::{Error, Load, Observer, RainfallLoad, Result, format_version, paths, threads};

/// Most schedulers would refuse more.
const MOST_SHARDS: usize = 100_000;

impl Load {
    /// Freezes the load in shards of about equal work, which may run anywhere that reaches the inputs and the output.
    ///
    /// If the same load was planned before and not merged, its complete shards stay so.
    pub fn plan(&self, shards: NonZeroUsize, observer: Observer) -> Result<Plan> {
        if self.inputs.iter().any(|input| store::is_web(input) && net::without_secrets(input) != *input) {
            let cause = "a plan never holds the password or query of a URL, so its shards could not fetch that";
            return Err(Error::Usage(cause.to_owned()));
        }
        let output = self.output.for_shards()?;
        self.in_pool(|| {
            let mut table = output.table(self.overwrite)?;
            let listing = paths::list_grids(&self.inputs)?;
            let planner = self.planner(&listing, Purpose::Plan);
            let access = InputAccess::new(&self.inputs, &self.access);
            Plan::make(&planner, &mut table, shards, Target::Grids(output), self.overwrite, access, observer)
        })
    }
}

impl RainfallLoad {
    /// Freezes the load in shards of equally many files, which may run anywhere that reaches those and the dataset.
    ///
    /// If the same load was planned before and not merged, the shards that are complete and up to date stay so.
    pub fn plan(&self, shards: NonZeroUsize, observer: Observer) -> Result<Plan> {
        threads::in_pool(self.threads, || {
            let mut listed = self.list(observer)?;
            let target = Target::Rainfall { kind: self.kind, dataset: paths::location(&self.dataset)?.absolute()? };
            let access = InputAccess::new(std::slice::from_ref(&self.source), &self.access);
            Plan::make(&listed.planner, &mut listed.table, shards, target, self.overwrite, access, observer)
        })
    }
}

impl Plan {
    fn make(
        planner: &impl Planner,
        table: &mut Table,
        shards: NonZeroUsize,
        target: Target,
        overwrite: bool,
        access: InputAccess,
        observer: Observer,
    ) -> Result<Self> {
        if shards.get() > MOST_SHARDS {
            return Err(Error::Usage(format!("there can be at most {MOST_SHARDS} shards")));
        }
        table.update()?;
        let job = planner.plan(table, Cut::ForShards(shards.get()), observer)?;
        observer(job.work.start_event());
        let staging = job.own_staging(table);
        job.stage(&staging)?;

        let dealt = deal(&job, shards.get());
        let store_shard = |(index, tasks): (usize, &Vec<usize>)| {
            staging.shard(index).replace(format_version::to_json(&job.only(tasks)))
        };
        let with_tasks = dealt.par_iter().enumerate().filter(|(_, tasks)| !tasks.is_empty());
        store::on_waiting_threads(|| with_tasks.try_for_each(store_shard))?;

        let staging = staging.folder.absolute()?;
        let home = staging.parent().join(format!("plans/_{:.16}.json", Digest::of_json(&staging)));
        let shards = dealt.iter().map(|tasks| tasks.iter().map(|&task| job.tasks[task].name).collect()).collect();
        let plan = Self { home, staging, target, overwrite, access, shards, outcome: None, threads: None };
        plan.home.replace(format_version::to_json(&plan))?;
        Ok(plan)
    }
}

/// The indices of the tasks of each shard. The largest task that is left goes to the shard that has least to do.
fn deal<W: Work>(job: &Job<W>, shards: usize) -> Vec<Vec<usize>> {
    let mut tasks: Vec<_> = job.tasks.iter().map(|task| job.work.effort(task)).enumerate().collect();
    tasks.sort_by_key(|&(_, effort)| Reverse(effort));
    let mut dealt = vec![Vec::new(); shards];
    let mut efforts: BinaryHeap<_> = (0..shards).map(|shard| Reverse((0, shard))).collect();
    for (task, effort) in tasks {
        let Reverse((total, shard)) = &mut *efforts.peek_mut().expect("there is a shard");
        dealt[*shard].push(task);
        *total += effort;
    }
    for tasks in &mut dealt {
        tasks.sort();
    }
    dealt
}
