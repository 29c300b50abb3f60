//! The flags that say who runs a load: this process, SLURM, Beam, or whoever takes up its plan.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use engine::{Beam, Error, Resources, Result, Slurm};

use super::rewrite::is_beam_runner;
use crate::installation;

const DEFAULT_SHARDS: NonZeroUsize = NonZeroUsize::new(100).expect("it is not 0");

#[derive(clap::Args)]
#[command(rename_all = "snake_case", next_help_heading = "Clusters")]
pub struct ClusterFlags {
    /// DirectRunner (this process), slurm, or DataflowRunner or another of Beam's, which gets all unknown flags
    #[arg(long, value_name = "RUNNER")]
    runner: Option<String>,

    /// The tasks on a cluster [default: 100], or the most parallel writers of a stream [default: 5]
    #[arg(long, value_name = "N")]
    pub num_shards: Option<NonZeroUsize>,

    /// With `weather-mv plan`, also store the plan here
    #[arg(long, value_name = "FILE")]
    pub plan: Option<PathBuf>,

    /// Follow SLURM's jobs until they end
    #[arg(long)]
    pub wait: bool,

    /// SLURM's partition
    #[arg(long, value_name = "NAME")]
    slurm_partition: Option<String>,

    /// SLURM's account
    #[arg(long, value_name = "NAME")]
    slurm_account: Option<String>,

    /// SLURM's quality of service
    #[arg(long, value_name = "NAME")]
    slurm_qos: Option<String>,

    /// Any other option of sbatch, such as --slurm_option=--constraint=avx2
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    slurm_option: Vec<String>,

    /// The folder of the jobs' logs
    #[arg(long, value_name = "DIR", default_value = "weather-mv-logs")]
    slurm_logs: PathBuf,

    /// The cores of each shard [default: 1]; --merge_cores is the same for the merge
    #[arg(long, value_name = "N")]
    shard_cores: Option<NonZeroUsize>,

    /// The memory of each shard, such as 4G; and --merge_memory
    #[arg(long, value_name = "SIZE")]
    shard_memory: Option<String>,

    /// The time limit of each shard, such as 30 for minutes; and --merge_time
    #[arg(long, value_name = "TIME")]
    shard_time: Option<String>,

    #[arg(long, hide = true)]
    merge_cores: Option<NonZeroUsize>,
    #[arg(long, hide = true)]
    merge_memory: Option<String>,
    #[arg(long, hide = true)]
    merge_time: Option<String>,

    /// The Python that has Beam
    #[arg(long, value_name = "PROGRAM", default_value = "python3")]
    python: PathBuf,

    /// The weather-mv that the workers run [default: this one]
    #[arg(long, value_name = "FILE")]
    worker_binary: Option<PathBuf>,

    /// Whether the command line starts with `plan`. This is set after clap has parsed the rest.
    #[arg(skip)]
    pub(super) plan_only: bool,

    /// The flags for Beam, which are taken from the command line before clap parses it.
    #[arg(skip)]
    pub(super) pipeline_options: Vec<String>,
}

/// Who runs a load.
pub enum Runner {
    /// This process runs it.
    Local,
    /// This process only stores the plan, whose shards and merge any scheduler can run.
    PlanOnly,
    Slurm(Slurm),
    Beam(Beam),
}

impl ClusterFlags {
    /// The number of shards in a plan.
    pub fn shards(&self) -> NonZeroUsize {
        self.num_shards.unwrap_or(DEFAULT_SHARDS)
    }

    pub fn to_runner(&self) -> Result<Runner> {
        if self.plan_only {
            return Ok(Runner::PlanOnly);
        }
        match self.runner.as_deref() {
            Some(name) if is_beam_runner(name) => Ok(Runner::Beam(self.to_beam(name))),
            Some(name) if name.to_ascii_lowercase().starts_with("slurm") => Ok(Runner::Slurm(self.to_slurm()?)),
            _ => Ok(Runner::Local),
        }
    }

    fn to_beam(&self, runner: &str) -> Beam {
        let mut beam = Beam::new(runner);
        beam.program = self.worker_binary.clone().or_else(installation::python_module);
        beam.python = self.python.clone();
        beam.options = self.pipeline_options.clone();
        beam
    }

    fn to_slurm(&self) -> Result<Slurm> {
        let program = match &self.worker_binary {
            Some(path) => std::path::absolute(path),
            None => installation::command(),
        };

        let mut slurm = Slurm::default();
        slurm.program = program.map_err(|error| Error::Runner(error.to_string()))?;
        slurm.logs = self.slurm_logs.clone();
        slurm.options = self.sbatch_options();
        slurm.shard =
            Resources { cores: self.shard_cores, memory: self.shard_memory.clone(), time: self.shard_time.clone() };
        slurm.merge =
            Resources { cores: self.merge_cores, memory: self.merge_memory.clone(), time: self.merge_time.clone() };
        Ok(slurm)
    }

    fn sbatch_options(&self) -> Vec<String> {
        let named = [("partition", &self.slurm_partition), ("account", &self.slurm_account), ("qos", &self.slurm_qos)];

        let mut options = Vec::new();
        for (name, value) in named {
            if let Some(value) = value {
                options.push(format!("--{name}={value}"));
            }
        }
        options.extend_from_slice(&self.slurm_option);
        options
    }
}
