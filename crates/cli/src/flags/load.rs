//! The flags of a gridded load, which include those of Google's Python `weather-mv`.

use clap::{ArgAction, Parser};
use engine::{Load, Output, Result, Stream};

use super::access::AccessFlags;
use super::bigquery::BigQueryFlags;
use super::cluster::ClusterFlags;
use super::common::CommonFlags;
use super::flag_error;
use super::layout::LayoutFlags;
use super::selection::SelectionFlags;
use super::stream::StreamFlags;

const EXAMPLES: &str = "\
Examples:
  weather-mv -i 'era5/*.grib' -o out
  weather-mv -i era5/ -o out --variables t2m u10 --area 49.34 -124.68 24.74 -66.95
  weather-mv -i 'gs://bucket/*.nc' -o PROJECT.DATASET.TABLE --temp_location gs://bucket/tmp
  weather-mv -i era5/ -o london.csv --points 51.48,-0.29
  weather-mv inspect era5/
  weather-mv sql out 'SELECT time, avg(t2m) FROM weather GROUP BY 1'

Exit status: 0 loaded, 1 failed, 2 wrong usage, 3 finished but some files were rejected.";

/// Loads GRIB, NetCDF, Zarr and GeoTIFF into Parquet, CSV or BigQuery tables that you query with SQL.
#[derive(Parser)]
#[command(name = "weather-mv", version, after_help = EXAMPLES, rename_all = "snake_case")]
#[command(args_override_self = true, arg_required_else_help = true, max_term_width = 110)]
pub struct LoadFlags {
    /// Files, folders, globs or prefixes: local, gs://, s3://, az:// or https://
    #[arg(short = 'i', long, required = true, num_args = 1.., action = ArgAction::Set)]
    uris: Vec<String>,

    /// A folder of Parquet parts, one .parquet or .csv file, - for CSV on standard output, or PROJECT.DATASET.TABLE
    #[arg(short, long, value_name = "OUTPUT")]
    output_table: String,

    #[command(flatten)]
    selection: SelectionFlags,

    /// Print the files, columns, rows and estimated size, and write nothing
    #[arg(short, long, help_heading = "Running")]
    pub dry_run: bool,

    /// Load files again that the output already holds, in place of their earlier rows
    #[arg(long, help_heading = "Running")]
    reload: bool,

    /// Replace an output that is one .parquet or .csv file
    #[arg(long, help_heading = "Running")]
    overwrite: bool,

    #[command(flatten)]
    pub common: CommonFlags,

    #[command(flatten)]
    access: AccessFlags,

    #[command(flatten)]
    layout: LayoutFlags,

    #[command(flatten)]
    bigquery: BigQueryFlags,

    #[command(flatten)]
    pub stream: StreamFlags,

    #[command(flatten)]
    pub cluster: ClusterFlags,

    #[command(flatten)]
    _ignored: IgnoredFlags,
}

/// Flags of the Python tool that change nothing in a local load.
#[derive(clap::Args)]
#[command(rename_all = "snake_case")]
struct IgnoredFlags {
    #[arg(long, hide = true)]
    infer_schema: bool,
    #[arg(long, hide = true)]
    skip_creating_geo_data_parquet: bool,
    #[arg(long, hide = true)]
    use_local_code: bool,
    #[arg(long, hide = true)]
    zarr: bool,
    #[arg(long, hide = true, alias = "coordinate_chunk_size")]
    rows_chunk_size: Option<u64>,
    #[arg(long, hide = true)]
    geo_data_parquet_path: Option<String>,
    #[arg(long, hide = true)]
    region: Option<String>,
    #[arg(long, hide = true)]
    job_name: Option<String>,
}

impl LoadFlags {
    pub fn to_load(&self) -> Result<Load> {
        let output = self.bigquery.to_output(&self.output_table)?;
        if output == Output::StandardOutput && self.common.console().is_json && !self.dry_run {
            return Err(flag_error("json", "standard output has the CSV; write that to a file with -o FILE.csv"));
        }
        let mut load = Load::new(&self.uris, output);

        self.selection.apply(&mut load.selection)?;
        load.import_time = self.selection.import_time()?;
        load.access = self.access.to_access();
        load.layout = self.layout.to_layout();
        load.reload = self.reload;
        load.overwrite = self.overwrite;
        load.threads = Some(self.common.threads());
        Ok(load)
    }

    /// The stream that keeps running `load`, if the flags ask for one.
    pub fn to_stream(&self, load: &Load) -> Option<Stream> {
        let arrivals = self.stream.to_arrivals(self.bigquery.project.as_deref())?;
        let mut stream = Stream::new(load.clone(), arrivals);

        stream.window = self.stream.window_size;
        if let Some(writers) = self.cluster.num_shards {
            stream.writers = writers;
        }
        Some(stream)
    }
}
