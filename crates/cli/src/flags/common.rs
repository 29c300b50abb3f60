//! How many threads a command has, and how much it says.

use std::num::NonZeroUsize;

use crate::output::console::Console;

/// The flags of every command that changes a table.
#[derive(clap::Args)]
#[command(rename_all = "snake_case")]
pub struct CommonFlags {
    #[command(flatten)]
    threads: ThreadFlags,

    /// 0 or 1 prints only errors and rejected files
    #[arg(long, value_name = "LEVEL", default_value_t = 2, help_heading = "Running")]
    log_level: u8,

    /// Print the summary as JSON on standard output
    #[arg(long, help_heading = "Running")]
    json: bool,
}

impl CommonFlags {
    pub fn threads(&self) -> NonZeroUsize {
        self.threads.count()
    }

    pub fn console(&self) -> Console {
        Console { is_quiet: self.log_level < 2, is_json: self.json }
    }
}

#[derive(clap::Args)]
#[command(rename_all = "snake_case")]
pub struct ThreadFlags {
    /// The most threads [default: one for each core]
    #[arg(long, value_name = "THREADS", help_heading = "Running")]
    direct_num_workers: Option<usize>,

    /// The memory that this process may use, such as 2G; it runs one thread for each 256M [default: what the machine,
    /// the container or SLURM allows]
    #[arg(long, value_name = "SIZE", value_parser = parse_memory, help_heading = "Running")]
    memory_limit: Option<u64>,
}

impl ThreadFlags {
    pub fn count(&self) -> NonZeroUsize {
        let wanted = self.direct_num_workers.and_then(NonZeroUsize::new).or_else(cores_granted_by_slurm);
        engine::threads_within_memory(wanted, self.memory_limit)
    }
}

fn parse_memory(text: &str) -> Result<u64, &'static str> {
    const LEAST_BYTES: u64 = 64 << 20;
    let bytes = parse_size::Config::new().with_binary().parse_size(text).ok();
    bytes.filter(|&bytes| bytes >= LEAST_BYTES).ok_or("give a size of at least 64M with its unit, such as 500M or 2G")
}

fn cores_granted_by_slurm() -> Option<NonZeroUsize> {
    std::env::var("SLURM_CPUS_PER_TASK").ok()?.parse().ok()
}
