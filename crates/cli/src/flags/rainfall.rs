//! The flags of `stations` and `ensemble`.

use std::num::NonZeroUsize;

use engine::{RainfallKind, RainfallLoad};

use super::access::AccessFlags;
use super::cluster::ClusterFlags;
use super::common::CommonFlags;

#[derive(clap::Args)]
#[command(rename_all = "snake_case")]
pub struct StationsFlags {
    /// A clone of the Rainfall Rescue repository, its DATA folder, or its git URL
    #[arg(short = 'i', long, value_name = "ROOT", alias = "uris")]
    rainfall_rescue_root: String,

    #[command(flatten)]
    pub rainfall: RainfallFlags,
}

#[derive(clap::Args)]
#[command(rename_all = "snake_case")]
pub struct EnsembleFlags {
    /// The folder of JSON files
    #[arg(short = 'i', long, value_name = "ROOT", alias = "uris")]
    ensemble_root: String,

    #[command(flatten)]
    pub rainfall: RainfallFlags,
}

/// The flags that both commands have.
#[derive(clap::Args)]
#[command(rename_all = "snake_case")]
pub struct RainfallFlags {
    /// The folder to write the tables to
    #[arg(short = 'o', long, value_name = "DIR", alias = "output_table")]
    dataset_root: String,

    /// Load only the first files of the sorted list
    #[arg(long, value_name = "N")]
    max_files: Option<NonZeroUsize>,

    /// Replace the tables in an existing folder, once the new ones are whole
    #[arg(long)]
    overwrite: bool,

    /// With --runner slurm, print the scripts and submit nothing
    #[arg(short, long)]
    pub dry_run: bool,

    #[command(flatten)]
    access: AccessFlags,

    #[command(flatten)]
    pub common: CommonFlags,

    #[command(flatten)]
    pub cluster: ClusterFlags,
}

impl StationsFlags {
    pub fn to_load(&self) -> RainfallLoad {
        self.rainfall.to_load(RainfallKind::Stations, &self.rainfall_rescue_root)
    }
}

impl EnsembleFlags {
    pub fn to_load(&self) -> RainfallLoad {
        self.rainfall.to_load(RainfallKind::Ensemble, &self.ensemble_root)
    }
}

impl RainfallFlags {
    fn to_load(&self, kind: RainfallKind, source: &str) -> RainfallLoad {
        let mut load = RainfallLoad::new(kind, source, store::local_path(&self.dataset_root));
        load.access = self.access.to_access();
        load.max_files = self.max_files;
        load.overwrite = self.overwrite;
        load.threads = Some(self.common.threads());
        load
    }
}
