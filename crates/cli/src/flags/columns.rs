//! The flags that say what a table's columns mean, and which labels it has.

use clap::ArgAction;
use engine::{LongitudeRange, PathPattern, PositionPrecision, Result, Selection, TimeAxis, Winds};

use super::{flag_error, split_pair};

#[derive(clap::Args)]
#[command(rename_all = "snake_case")]
pub struct ColumnFlags {
    /// Convert columns, such as t2m=degC tp=mm [default: the units of each column's first file]
    #[arg(long, value_name = "COLUMN=UNITS", num_args = 1.., help_heading = "Columns")]
    units: Vec<String>,

    /// Longitudes from -180 to 180, or from 0 to 360 [default: as in the table's first files]
    #[arg(long, value_name = "END", value_parser = ["180", "360"], help_heading = "Columns")]
    longitude_range: Option<String>,

    /// The time of a reanalysis in GRIB: its valid time, or the start of its run [default: valid]
    #[arg(long, value_parser = ["valid", "reference"], ignore_case = true, help_heading = "Columns")]
    time_axis: Option<String>,

    /// Turn vector components that follow the grid to east and north, or keep them [default: earth]
    #[arg(long, value_parser = ["earth", "grid"], ignore_case = true, help_heading = "Columns")]
    winds: Option<String>,

    /// Round the positions of projected grids to within a metre, which halves the output, or not [default: rounded]
    #[arg(long, value_parser = ["rounded", "exact"], ignore_case = true, help_heading = "Columns")]
    positions: Option<String>,

    /// Add a text column with this value, such as model=gfs
    #[arg(long, value_name = "COLUMN=TEXT", num_args = 1.., help_heading = "Labels")]
    label: Vec<String>,

    /// Add a text column from each of these global attributes, GeoTIFF tags or GRIB keys
    #[arg(long, value_name = "NAME", num_args = 1.., value_delimiter = ',', action = ArgAction::Set)]
    #[arg(help_heading = "Labels")]
    attributes: Vec<String>,

    /// Add text columns, or a time, from the end of each path, such as '*_{model}_{time:%Y%m%d}.tif'
    #[arg(long, value_name = "PATTERN", help_heading = "Labels")]
    path_pattern: Option<PathPattern>,

    /// Put the variables of files that have the same coordinates and labels on the same rows
    #[arg(long, help_heading = "Labels")]
    merge: bool,
}

impl ColumnFlags {
    pub fn apply(&self, selection: &mut Selection) -> Result<()> {
        let is = |flag: &Option<String>, word: &str| flag.as_ref().map(|value| value.eq_ignore_ascii_case(word));
        let conventions = &mut selection.conventions;
        conventions.longitude_range = is(&self.longitude_range, "180")
            .map(|is_180| if is_180 { LongitudeRange::To180 } else { LongitudeRange::To360 });
        conventions.time_axis =
            is(&self.time_axis, "valid").map(|is_valid| if is_valid { TimeAxis::Valid } else { TimeAxis::Reference });
        conventions.winds = is(&self.winds, "earth").map(|is_earth| if is_earth { Winds::Earth } else { Winds::Grid });
        conventions.positions = is(&self.positions, "exact")
            .map(|is_exact| if is_exact { PositionPrecision::Exact } else { PositionPrecision::Rounded });
        for pair in self.units.iter().flat_map(|pairs| pairs.split(',')) {
            let (column, units) = split_pair("units", pair)?;
            conventions.convert(column, units).map_err(|cause| flag_error("units", cause))?;
        }

        for pair in &self.label {
            let (column, text) = split_pair("label", pair)?;
            selection.labels.constants.insert(column.to_owned(), text.to_owned());
        }
        selection.labels.attributes = self.attributes.iter().map(|name| name.trim().to_owned()).collect();
        selection.labels.path_pattern = self.path_pattern.clone();
        selection.merge = self.merge;
        Ok(())
    }
}
