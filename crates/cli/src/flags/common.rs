//! How many threads a command has, and how much it says.

use std::num::NonZeroUsize;

use crate::output::console::Console;

/// The flags of every command that changes a table.
#[derive(clap::Args)]
#[command(rename_all = "snake_case")]
pub struct CommonFlags {
    /// The number of threads [default: one for each core]
    #[arg(long, value_name = "THREADS", help_heading = "Running")]
    direct_num_workers: Option<usize>,

    /// 0 or 1 prints only errors and rejected files
    #[arg(long, value_name = "LEVEL", default_value_t = 2, help_heading = "Running")]
    log_level: u8,

    /// Print the summary as JSON on standard output
    #[arg(long, help_heading = "Running")]
    json: bool,
}

impl CommonFlags {
    /// `None` means one thread for each core.
    pub fn threads(&self) -> Option<NonZeroUsize> {
        threads(self.direct_num_workers)
    }

    pub fn console(&self) -> Console {
        Console { is_quiet: self.log_level < 2, is_json: self.json }
    }
}

/// What `--direct_num_workers` asks for. `None` means one thread for each core.
pub fn threads(asked: Option<usize>) -> Option<NonZeroUsize> {
    asked.and_then(NonZeroUsize::new).or_else(cores_granted_by_slurm)
}

fn cores_granted_by_slurm() -> Option<NonZeroUsize> {
    std::env::var("SLURM_CPUS_PER_TASK").ok()?.parse().ok()
}
