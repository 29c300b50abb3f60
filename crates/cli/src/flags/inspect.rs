//! The flags of `inspect`.

use engine::{ReadOptions, Result};

use super::access::AccessFlags;

#[derive(clap::Args)]
#[command(rename_all = "snake_case")]
pub struct InspectFlags {
    /// Files, folders, globs or prefixes, or one output: a folder or a .parquet file
    #[arg(required = true)]
    pub uris: Vec<String>,

    /// Print JSON
    #[arg(long)]
    pub json: bool,

    /// As in a load: any of filter_by_keys, group, drop_variables, decode_times and mask_and_scale
    #[arg(long, value_name = "JSON")]
    xarray_open_dataset_kwargs: Option<String>,

    #[command(flatten)]
    pub access: AccessFlags,
}

impl InspectFlags {
    pub fn to_read_options(&self) -> Result<ReadOptions> {
        let mut options = ReadOptions::default();
        if let Some(json) = &self.xarray_open_dataset_kwargs {
            options.apply_json(json)?;
        }
        Ok(options)
    }
}
