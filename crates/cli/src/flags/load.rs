//! The flags of a gridded load, which include those of Google's Python `weather-mv`.

use std::path::PathBuf;

use clap::{ArgAction, Parser};
use engine::{
    Area, Dates, Geometry, GribLayout, Level, Load, NumberRange, Output, ReadOptions, Result, Selection, Stream,
    parse_time,
};

use super::bigquery::BigQueryFlags;
use super::cluster::ClusterFlags;
use super::columns::ColumnFlags;
use super::common::CommonFlags;
use super::layout::LayoutFlags;
use super::periods::PeriodFlags;
use super::places::PlaceFlags;
use super::stream::StreamFlags;
use super::{file_error, flag_error};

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

    /// Variables to load, by column name, GRIB short name or NCEP's name [default: all]
    #[arg(short, long, num_args = 1.., value_delimiter = ',', action = ArgAction::Set, help_heading = "Selection")]
    variables: Vec<String>,

    /// The edges of the area to load, in degrees
    #[arg(short, long, num_args = 4, value_names = ["N", "W", "S", "E"], allow_negative_numbers = true)]
    #[arg(action = ArgAction::Set, help_heading = "Selection")]
    area: Vec<f64>,

    /// The earliest time to load, such as 2020-01-31 or 2020-01-31T06:00
    #[arg(long, value_name = "TIME", help_heading = "Selection")]
    start_date: Option<String>,

    /// The latest time to load; a bare date includes its whole day
    #[arg(long, value_name = "TIME", help_heading = "Selection")]
    end_date: Option<String>,

    /// Pressures in hPa or values of another vertical axis, such as 500 850 surface or hybrid=137
    #[arg(long, value_name = "LEVEL", num_args = 1.., value_delimiter = ',', allow_negative_numbers = true)]
    #[arg(action = ArgAction::Set, help_heading = "Selection")]
    levels: Vec<Level>,

    /// Forecast steps in hours, such as 0-24 48
    #[arg(long, value_name = "HOURS", num_args = 1.., value_delimiter = ',', allow_negative_numbers = true)]
    #[arg(action = ArgAction::Set, help_heading = "Selection")]
    steps: Vec<NumberRange>,

    /// Ensemble members, such as 0-10
    #[arg(long, value_name = "NUMBER", num_args = 1.., value_delimiter = ',', action = ArgAction::Set)]
    #[arg(help_heading = "Selection")]
    members: Vec<NumberRange>,

    /// Any of engine, filter_by_keys, group, drop_variables, decode_times, mask_and_scale, start_date and end_date
    #[arg(long, value_name = "JSON", help_heading = "Selection")]
    xarray_open_dataset_kwargs: Option<String>,

    /// Add each row's point, or its point and cell, as shapes [default: none, but polygon in BigQuery]
    #[arg(long, value_parser = ["none", "point", "polygon"], ignore_case = true, help_heading = "Columns")]
    geometry: Option<String>,

    /// Put GRIB levels in rows, or in the names of columns [default: levels]
    #[arg(long, value_parser = ["levels", "wide"], ignore_case = true, help_heading = "Columns")]
    grib_layout: Option<String>,

    /// Values that mean missing, in place of those that some providers leave undeclared; or none to keep those
    #[arg(long, value_name = "VALUE", num_args = 1.., value_delimiter = ',', allow_negative_numbers = true)]
    #[arg(action = ArgAction::Set, help_heading = "Columns")]
    nodata: Option<Vec<String>>,

    /// The NetCDF file that has the positions of an unstructured grid
    #[arg(long, value_name = "FILE", help_heading = "Columns")]
    grid_file: Option<PathBuf>,

    /// The GeoTIFF tag that holds time
    #[arg(long, value_name = "TAG", alias = "tif_metadata_for_datetime", help_heading = "Columns")]
    tif_metadata_for_start_time: Option<String>,

    /// The GeoTIFF tag that holds valid_time
    #[arg(long, value_name = "TAG", help_heading = "Columns")]
    tif_metadata_for_end_time: Option<String>,

    #[command(flatten)]
    columns: ColumnFlags,

    #[command(flatten)]
    places: PlaceFlags,

    #[command(flatten)]
    periods: PeriodFlags,

    /// Print the files, columns, rows and estimated size, and write nothing
    #[arg(short, long, help_heading = "Running")]
    pub dry_run: bool,

    /// Load files again that the output already holds, in place of their earlier rows
    #[arg(long, help_heading = "Running")]
    reload: bool,

    /// Replace an output that is one .parquet or .csv file
    #[arg(long, help_heading = "Running")]
    overwrite: bool,

    /// The data_import_time of the rows, in UTC unless it has an offset [default: now]
    #[arg(long, value_name = "TIME", help_heading = "Running")]
    import_time: Option<String>,

    #[command(flatten)]
    pub common: CommonFlags,

    #[command(flatten)]
    layout: LayoutFlags,

    #[command(flatten)]
    bigquery: BigQueryFlags,

    #[command(flatten)]
    pub stream: StreamFlags,

    #[command(flatten)]
    pub cluster: ClusterFlags,

    #[arg(long, hide = true)]
    zarr_kwargs: Option<String>,

    /// The Python tool's spelling of `--geometry point`
    #[arg(long, hide = true, overrides_with = "geometry")]
    skip_creating_polygon: bool,

    /// The Python tool's spelling of `--grib_layout levels`
    #[arg(long, hide = true, overrides_with = "grib_layout")]
    disable_grib_schema_normalization: bool,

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

        self.apply_selection(&mut load.selection)?;
        if let Some(text) = &self.import_time {
            let time = parse_time(text).map_err(|cause| flag_error("import_time", cause))?;
            load.import_time = Some(time);
        }
        load.layout = self.layout.to_layout();
        load.reload = self.reload;
        load.overwrite = self.overwrite;
        load.threads = self.common.threads();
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

    /// Changes `selection`, which comes with the defaults of its output.
    fn apply_selection(&self, selection: &mut Selection) -> Result<()> {
        let names = self.variables.iter().map(|name| name.trim());
        selection.variables = names.filter(|name| !name.is_empty()).map(str::to_owned).collect();
        if let [north, west, south, east] = self.area[..] {
            selection.area = Some(Area::new(north, west, south, east)?);
        }
        self.places.apply(selection)?;
        self.periods.apply(&mut selection.periods)?;

        selection.levels = self.levels.clone();
        selection.steps = self.steps.clone();
        selection.members = self.members.clone();
        self.columns.apply(selection)?;

        if let Some(geometry) = self.geometry() {
            selection.geometry = geometry;
        }
        if has_value(&self.grib_layout, "wide") && !self.disable_grib_schema_normalization {
            selection.grib_layout = GribLayout::Wide;
        }
        if let Some(path) = &self.grid_file {
            let absolute = path.canonicalize().map_err(|cause| file_error("grid_file", path, cause))?;
            selection.grid_file = Some(absolute.display().to_string());
        }
        if let Some(values) = &self.nodata {
            selection.options.nodata = Some(parse_nodata(values)?);
        }
        selection.start_time_tag = self.tif_metadata_for_start_time.clone();
        selection.end_time_tag = self.tif_metadata_for_end_time.clone();

        selection.dates = Dates::parse(self.start_date.as_deref(), self.end_date.as_deref())?;
        self.apply_kwargs(&mut selection.options, &mut selection.dates)
    }

    /// `None` leaves the geometry to the output.
    fn geometry(&self) -> Option<Geometry> {
        if has_value(&self.geometry, "polygon") {
            Some(Geometry::Polygon)
        } else if has_value(&self.geometry, "point") || self.skip_creating_polygon {
            Some(Geometry::Point)
        } else if has_value(&self.geometry, "none") {
            Some(Geometry::None)
        } else {
            None
        }
    }

    /// Applies the flags that hold keyword arguments as JSON. Their dates only fill the ends that `dates` lacks.
    fn apply_kwargs(&self, options: &mut ReadOptions, dates: &mut Dates) -> Result<()> {
        let flags =
            [("xarray_open_dataset_kwargs", &self.xarray_open_dataset_kwargs), ("zarr_kwargs", &self.zarr_kwargs)];
        for (flag, json) in flags {
            let Some(json) = json else { continue };
            let json_dates = options.apply_json(json).map_err(|cause| flag_error(flag, cause))?;
            dates.start = dates.start.or(json_dates.start);
            dates.end = dates.end.or(json_dates.end);
        }
        Ok(())
    }
}

fn has_value(flag: &Option<String>, expected: &str) -> bool {
    flag.as_ref().is_some_and(|value| value.eq_ignore_ascii_case(expected))
}

fn parse_nodata(values: &[String]) -> Result<Vec<f64>> {
    if matches!(values, [only] if only.eq_ignore_ascii_case("none")) {
        return Ok(Vec::new());
    }

    let mut numbers = Vec::new();
    for value in values {
        match value.trim().parse::<f64>() {
            Ok(number) if number.is_finite() => numbers.push(number),
            _ => return Err(flag_error("nodata", format!("{value:?} is neither a number nor none"))),
        }
    }
    Ok(numbers)
}
