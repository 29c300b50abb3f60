//! The commands `shard` and `merge`, which run the steps of a stored plan.

use std::time::Instant;

use engine::{Merged, Plan, Result};

use crate::flags::{MergeFlags, ShardFlags};
use crate::output::progress::with_progress;
use crate::output::report;
use crate::status::Status;

pub fn run_shard(flags: &ShardFlags) -> Result<Status> {
    let index = flags.index()?;
    let console = flags.common.console();
    let mut plan = Plan::open(&flags.plan)?;
    plan.threads = Some(flags.common.threads());

    let started = Instant::now();
    with_progress(console, |observer| plan.run_shard(index, observer))?;

    console.inform(&format!("Shard {index} of {} is complete, after {:.2?}.", plan.shards(), started.elapsed()));
    Ok(Status::Success)
}

pub fn run_merge(flags: &MergeFlags) -> Result<Status> {
    let console = flags.common.console();
    let mut plan = Plan::open(&flags.plan)?;
    plan.threads = Some(flags.common.threads());

    let started = Instant::now();
    let merged = with_progress(console, |observer| plan.merge(observer))?;

    match merged {
        Merged::Grids(summary, output) => {
            console.print_json_if_asked(&summary);
            console.inform_all(&report::load(&summary, &output, started.elapsed()));
            Ok(Status::of_finished(&summary.rejected))
        }
        Merged::Rainfall(summary, dataset) => {
            console.print_json_if_asked(&summary);
            console.inform_all(&report::rainfall(&summary, &dataset, started.elapsed()));
            Ok(Status::of_finished(&summary.rejected))
        }
        _ => {
            console.print_json_if_asked(&plan.outcome()?);
            console.inform("The plan has been merged before.");
            Ok(Status::Success)
        }
    }
}
