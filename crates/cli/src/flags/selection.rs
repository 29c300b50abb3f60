//! The flags that decide the rows of gridded files, whether those are loaded or only read.

use std::path::PathBuf;

use clap::ArgAction;
use engine::{
    Area, Dates, Geometry, GribLayout, Level, NumberRange, Read, ReadOptions, Result, Selection, Timestamp, parse_time,
};

use super::access::AccessFlags;
use super::columns::ColumnFlags;
use super::periods::PeriodFlags;
use super::places::PlaceFlags;
use super::{common, file_error, flag_error};

// The flags for reading files without loading them. A doc comment would replace the help of `sql`.
#[derive(clap::Args)]
#[command(rename_all = "snake_case")]
pub struct ReadFlags {
    #[command(flatten)]
    selection: SelectionFlags,

    #[command(flatten)]
    access: AccessFlags,

    #[command(flatten)]
    threads: common::ThreadFlags,
}

impl ReadFlags {
    pub fn to_read(&self, inputs: Vec<String>) -> Result<Read> {
        let mut read = Read::new(inputs);
        self.selection.apply(&mut read.selection)?;
        read.import_time = self.selection.import_time()?;
        read.access = self.access.to_access();
        read.threads = Some(self.threads.count());
        Ok(read)
    }
}

#[derive(clap::Args)]
#[command(rename_all = "snake_case")]
pub struct SelectionFlags {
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

    /// The data_import_time of the rows, in UTC unless it has an offset [default: now]
    #[arg(long, value_name = "TIME", help_heading = "Running")]
    import_time: Option<String>,

    #[arg(long, hide = true)]
    zarr_kwargs: Option<String>,

    /// The Python tool's spelling of `--geometry point`
    #[arg(long, hide = true, overrides_with = "geometry")]
    skip_creating_polygon: bool,

    /// The Python tool's spelling of `--grib_layout levels`
    #[arg(long, hide = true, overrides_with = "grib_layout")]
    disable_grib_schema_normalization: bool,
}

impl SelectionFlags {
    pub fn import_time(&self) -> Result<Option<Timestamp>> {
        self.import_time.as_deref().map(parse_time).transpose().map_err(|cause| flag_error("import_time", cause))
    }

    /// Changes `selection`, which comes with the defaults of its output.
    pub fn apply(&self, selection: &mut Selection) -> Result<()> {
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
