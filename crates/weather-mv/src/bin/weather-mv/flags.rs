//! The command line, which accepts that of Google's Python `weather-mv`.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{ArgAction, Parser};
use weather_mv::{Area, Dates, Error, Geometry, GribLayout, Load, Output, Partitioning, Result, Site, parse_time};

use crate::cluster::Cluster;
use crate::stream::Streaming;
use crate::text;

const EXAMPLES: &str = "\
Examples:
  weather-mv -i 'era5/*.grib' -o out
  weather-mv -i era5/ -o out --variables t2m u10 --area 49.34 -124.68 24.74 -66.95
  weather-mv -i 'gs://bucket/*.nc' -o PROJECT.DATASET.TABLE --temp_location gs://bucket/tmp
  weather-mv inspect era5/
  weather-mv sql out 'SELECT time, avg(t2m) FROM weather GROUP BY 1'

Exit status: 0 loaded, 1 failed, 2 wrong usage, 3 finished but some files were rejected.";

/// Loads GRIB, NetCDF, Zarr and GeoTIFF into Parquet or BigQuery tables that you query with SQL.
#[derive(Parser)]
#[command(name = "weather-mv", version, after_help = EXAMPLES, rename_all = "snake_case")]
#[command(args_override_self = true, arg_required_else_help = true, max_term_width = 110)]
pub struct Flags {
    /// Files, folders, globs or prefixes: local, gs://, s3://, az:// or https://
    #[arg(short = 'i', long, required = true, num_args = 1.., action = ArgAction::Set)]
    uris: Vec<String>,

    /// A folder to append Parquet parts to, one file whose name ends in .parquet, or PROJECT.DATASET.TABLE
    #[arg(short, long, value_name = "OUTPUT")]
    output_table: String,

    /// Variables to load, by column name or GRIB short name [default: all]
    #[arg(short, long, num_args = 1.., value_delimiter = ',', action = ArgAction::Set, help_heading = "Selection")]
    variables: Vec<String>,

    /// The edges of the area to load, in degrees
    #[arg(short, long, num_args = 4, value_names = ["N", "W", "S", "E"], allow_negative_numbers = true)]
    #[arg(action = ArgAction::Set, help_heading = "Selection")]
    area: Vec<f64>,

    /// A CSV file of sites with name, latitude and longitude: load only the point that is nearest to each
    #[arg(long, value_name = "FILE", help_heading = "Selection")]
    points: Option<PathBuf>,

    /// The earliest time to load, such as 2020-01-31 or 2020-01-31T06:00
    #[arg(long, value_name = "TIME", help_heading = "Selection")]
    start_date: Option<String>,

    /// The latest time to load; a bare date includes its whole day
    #[arg(long, value_name = "TIME", help_heading = "Selection")]
    end_date: Option<String>,

    /// Any of engine, filter_by_keys, group, drop_variables, decode_times, mask_and_scale, start_date and end_date
    #[arg(long, value_name = "JSON", help_heading = "Selection")]
    xarray_open_dataset_kwargs: Option<String>,

    /// Add each row's point, or its point and cell, as shapes [default: none, but polygon in BigQuery]
    #[arg(long, value_parser = ["none", "point", "polygon"], ignore_case = true, help_heading = "Columns")]
    geometry: Option<String>,

    /// Put GRIB levels in rows, or in the names of columns [default: levels]
    #[arg(long, value_parser = ["levels", "wide"], ignore_case = true, help_heading = "Columns")]
    grib_layout: Option<String>,

    /// The ICON grid file that gives positions to an unstructured GRIB grid
    #[arg(long, value_name = "FILE", help_heading = "Columns")]
    grid_file: Option<PathBuf>,

    /// The GeoTIFF tag that holds time
    #[arg(long, value_name = "TAG", alias = "tif_metadata_for_datetime", help_heading = "Columns")]
    tif_metadata_for_start_time: Option<String>,

    /// The GeoTIFF tag that holds valid_time
    #[arg(long, value_name = "TAG", help_heading = "Columns")]
    tif_metadata_for_end_time: Option<String>,

    /// Print the files, columns, rows and estimated size, and write nothing
    #[arg(short, long, help_heading = "Running")]
    pub dry_run: bool,

    /// Append a new version of files that the output already holds
    #[arg(long, help_heading = "Running")]
    reload: bool,

    /// Replace an output that is one .parquet file
    #[arg(long, help_heading = "Running")]
    overwrite: bool,

    /// The data_import_time of the rows, in UTC unless it has an offset [default: now]
    #[arg(long, value_name = "TIME", help_heading = "Running")]
    import_time: Option<String>,

    #[command(flatten)]
    pub running: Running,

    #[command(flatten)]
    bigquery: BigQuery,

    #[command(flatten)]
    pub streaming: Streaming,

    #[command(flatten)]
    pub cluster: Cluster,

    #[arg(long, hide = true)]
    zarr_kwargs: Option<String>,

    /// The Python tool's spelling of `--geometry point`
    #[arg(long, hide = true, overrides_with = "geometry")]
    skip_creating_polygon: bool,

    /// The Python tool's spelling of `--grib_layout levels`
    #[arg(long, hide = true, overrides_with = "grib_layout")]
    disable_grib_schema_normalization: bool,

    #[command(flatten)]
    _accepted: Accepted,
}

#[derive(clap::Args)]
#[command(rename_all = "snake_case")]
struct BigQuery {
    /// A folder in Cloud Storage to stage Parquet in [default: upload directly]
    #[arg(long, value_name = "URI", help_heading = "BigQuery")]
    temp_location: Option<String>,

    /// The project that runs the jobs, and that of DATASET.TABLE [default: the table's]
    #[arg(long, help_heading = "BigQuery")]
    project: Option<String>,

    /// Partition a new table by none, hour, day, month or year, or such as day:valid_time [default: month]
    #[arg(long, value_name = "UNIT", help_heading = "BigQuery")]
    partition_by: Option<Partitioning>,

    /// Cluster a new table by up to four columns, or by none [default: time valid_time geo_point]
    #[arg(long, value_name = "COLUMN", num_args = 1.., value_delimiter = ',', action = ArgAction::Set, help_heading = "BigQuery")]
    cluster_by: Option<Vec<String>>,

    /// Stage in a bucket that is not where the dataset is
    #[arg(short, long, help_heading = "BigQuery")]
    skip_region_validation: bool,
}

impl BigQuery {
    fn output(&self, name: &str) -> Result<Output> {
        let mut output = Output::parse(name, self.project.as_deref())?;
        if let Output::BigQuery(table) = &mut output {
            let is_column = |name: &&str| !name.is_empty() && !name.eq_ignore_ascii_case("none");
            let columns = |names: &Vec<String>| {
                names.iter().map(|name| name.trim()).filter(is_column).map(str::to_owned).collect()
            };
            (table.temp_location, table.skips_region_check) = (self.temp_location.clone(), self.skip_region_validation);
            (table.partitioning, table.clustering) = (self.partition_by.clone(), self.cluster_by.as_ref().map(columns));
        }
        Ok(output)
    }
}

/// The flags of every kind of load.
#[derive(clap::Args)]
#[command(rename_all = "snake_case")]
pub struct Running {
    /// The number of threads [default: one for each core]
    #[arg(long, value_name = "THREADS", help_heading = "Running")]
    direct_num_workers: Option<usize>,

    /// 0 or 1 prints only errors and rejected files
    #[arg(long, value_name = "LEVEL", default_value_t = 2, help_heading = "Running")]
    log_level: u8,

    /// Print the summary as JSON on standard output
    #[arg(long, help_heading = "Running")]
    pub json: bool,
}

impl Running {
    pub fn threads(&self) -> Option<NonZeroUsize> {
        let granted = || std::env::var("SLURM_CPUS_PER_TASK").ok()?.parse().ok();
        self.direct_num_workers.and_then(NonZeroUsize::new).or_else(granted)
    }

    /// Says something, unless only errors are wanted.
    pub fn tell(&self, lines: impl IntoIterator<Item = String>) {
        lines.into_iter().filter(|_| !self.is_quiet()).for_each(|line| text::tell(&line));
    }

    /// Prints it if that is wanted, and says whether it is.
    pub fn print_json(&self, summary: &impl serde::Serialize) -> bool {
        self.json.then(|| text::print_json(summary)).is_some()
    }

    pub fn is_quiet(&self) -> bool {
        self.log_level < 2
    }
}

/// Flags of the Python tool that change nothing in a local load.
#[derive(clap::Args)]
#[command(rename_all = "snake_case")]
struct Accepted {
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

impl Flags {
    pub fn project(&self) -> Option<&str> {
        self.bigquery.project.as_deref()
    }

    pub fn to_load(&self) -> Result<Load> {
        let in_flag = |flag: &'static str| move |error| Error::Usage(format!("--{flag}: {error}"));
        let mut load = Load::new(&self.uris, self.bigquery.output(&self.output_table)?);
        let selection = &mut load.selection;
        selection.variables =
            self.variables.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect();
        if let [north, west, south, east] = self.area[..] {
            selection.area = Some(Area::new(north, west, south, east)?);
        }
        if let Some(path) = &self.points {
            let in_file = |cause: &dyn std::fmt::Display| Error::Usage(format!("--points {}: {cause}", path.display()));
            selection.sites =
                Site::from_csv(&std::fs::read(path).map_err(|it| in_file(&it))?).map_err(|it| in_file(&it))?;
        }
        let is =
            |flag: &Option<String>, word: &str| flag.as_ref().is_some_and(|value| value.eq_ignore_ascii_case(word));
        if is(&self.geometry, "polygon") {
            selection.geometry = Geometry::Polygon;
        } else if is(&self.geometry, "point") || self.skip_creating_polygon {
            selection.geometry = Geometry::Point;
        } else if is(&self.geometry, "none") {
            selection.geometry = Geometry::None;
        }
        if is(&self.grib_layout, "wide") && !self.disable_grib_schema_normalization {
            selection.grib_layout = GribLayout::Wide;
        }
        if let Some(path) = &self.grid_file {
            let absolute = path
                .canonicalize()
                .map_err(|cause| Error::Usage(format!("--grid_file {}: {cause}", path.display())))?;
            selection.grid_file = Some(absolute.display().to_string());
        }
        selection.start_time_tag = self.tif_metadata_for_start_time.clone();
        selection.end_time_tag = self.tif_metadata_for_end_time.clone();
        let mut ranges = vec![Dates::parse(self.start_date.as_deref(), self.end_date.as_deref())?];
        for (flag, json) in
            [("xarray_open_dataset_kwargs", &self.xarray_open_dataset_kwargs), ("zarr_kwargs", &self.zarr_kwargs)]
        {
            ranges.extend(
                json.as_ref().map(|json| selection.options.apply_json(json)).transpose().map_err(in_flag(flag))?,
            );
        }
        selection.dates =
            Dates { start: ranges.iter().find_map(|it| it.start), end: ranges.iter().find_map(|it| it.end) };
        load.import_time = self.import_time.as_deref().map(parse_time).transpose().map_err(in_flag("import_time"))?;
        (load.reload, load.overwrite) = (self.reload, self.overwrite);
        load.threads = self.running.threads();
        Ok(load)
    }
}

/// The value of `--slurm_option` and all that follows `--` look like flags, but are for other programs.
pub fn spelled_alike(words: Vec<OsString>) -> Vec<OsString> {
    let (mut is_for_sbatch, mut has_ended) = (false, false);
    let spelled = |word| {
        let word = if is_for_sbatch || has_ended { word } else { with_underscores(word) };
        (is_for_sbatch, has_ended) = (word == "--slurm_option", has_ended || word == "--");
        word
    };
    words.into_iter().map(spelled).collect()
}

/// Long flags take `-` and `_` alike.
pub fn with_underscores(word: OsString) -> OsString {
    let Some(flag) = word.to_str().and_then(|word| word.strip_prefix("--")) else { return word };
    let (name, value) = flag.split_at(flag.find('=').unwrap_or(flag.len()));
    format!("--{}{value}", name.replace('-', "_")).into()
}
