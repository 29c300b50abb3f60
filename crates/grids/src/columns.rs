//! The columns that mean the same in every gridded table.

use std::sync::Arc;

use table::{ColumnType, Field, Role};

/// The reference time of a forecast, or a file's time axis.
pub const TIME: &str = "time";
/// A time as text, where a timestamp cannot hold it.
pub const TIME_LABEL: &str = "time_label";
/// The forecast step in seconds.
pub const STEP: &str = "step";
/// The time that a forecast is for.
pub const VALID_TIME: &str = "valid_time";
/// The ensemble member.
pub const NUMBER: &str = "number";
/// Degrees north.
pub const LATITUDE: &str = "latitude";
/// Degrees east.
pub const LONGITUDE: &str = "longitude";
/// The site that a row is for.
pub const SITE_NAME: &str = "site_name";
/// How far the point is from that site.
pub const SITE_DISTANCE: &str = "site_distance_km";
/// The region that a row is the mean of, or a cell of.
pub const REGION_NAME: &str = "region_name";
/// The share of that region which the grid covers.
pub const REGION_COVERAGE: &str = "region_coverage";
/// The weight of a cell in that region.
pub const REGION_WEIGHT: &str = "region_weight";
/// The position as a shape.
pub const GEO_POINT: &str = "geo_point";
/// The grid cell as a shape.
pub const GEO_POLYGON: &str = "geo_polygon";
/// When the row was loaded.
pub const IMPORT_TIME: &str = "data_import_time";
/// The file that the row came from.
pub const URI: &str = "data_uri";
/// The first `time` of that file.
pub const FIRST_STEP: &str = "data_first_step";

/// The archive member that the row came from, if another member has the same variable there.
pub const MEMBER: &str = "data_member";
/// The local date on which a period starts.
pub const DATE: &str = "date";
/// The start of the window that the bounds of a time give.
pub const TIME_START: &str = "time_start";
/// The end of that window.
pub const TIME_END: &str = "time_end";

/// The columns that files themselves give. A load adds the other standard ones to their rows.
const COORDINATES: [&str; 7] = [TIME, TIME_LABEL, STEP, VALID_TIME, NUMBER, LATITUDE, LONGITUDE];

/// The name, the type, the role, the description and the units of each column.
const STANDARD: [(&str, ColumnType, Role, &str, &str); 17] = [
    (TIME, ColumnType::Timestamp, Role::Time, "Time, or the reference time of a forecast", ""),
    (TIME_LABEL, ColumnType::Text, Role::Time, "Time in the file's own calendar or units", ""),
    (STEP, ColumnType::Float64, Role::Time, "Forecast step", "s"),
    (VALID_TIME, ColumnType::Timestamp, Role::Time, "Time that the values are valid for", ""),
    (NUMBER, ColumnType::Int64, Role::Coordinate, "Ensemble member", ""),
    (LATITUDE, ColumnType::Float64, Role::Position, "Latitude", "degrees_north"),
    (LONGITUDE, ColumnType::Float64, Role::Position, "Longitude", "degrees_east"),
    (SITE_NAME, ColumnType::Text, Role::Coordinate, "Site", ""),
    (SITE_DISTANCE, ColumnType::Float64, Role::Position, "Distance from the site to the point", "km"),
    (REGION_NAME, ColumnType::Text, Role::Coordinate, "Region", ""),
    (REGION_COVERAGE, ColumnType::Float64, Role::Position, "Share of the region that the grid covers", ""),
    (REGION_WEIGHT, ColumnType::Float64, Role::Position, "Weight of the cell in its region", ""),
    (GEO_POINT, ColumnType::Point, Role::Shape, "Position", ""),
    (GEO_POLYGON, ColumnType::Polygon, Role::Shape, "Grid cell", ""),
    (IMPORT_TIME, ColumnType::Timestamp, Role::Provenance, "When the row was loaded", ""),
    (URI, ColumnType::Text, Role::Provenance, "Source file", ""),
    (FIRST_STEP, ColumnType::Timestamp, Role::Provenance, "First time in the source file", ""),
];

/// The standard column called `name`.
///
/// # Panics
/// If `name` is none of this module's constants.
pub fn field(name: &str) -> Field {
    let standard = STANDARD.iter().find(|(known, ..)| *known == name);
    let &(_, kind, role, description, units) = standard.expect("a standard column");
    Field::new(name, kind, role).described(description, units)
}

pub(crate) fn date_field() -> Field {
    Field::new(DATE, ColumnType::Date, Role::Time).described("Local date on which the period starts", "")
}

/// The key of the column with the length of a variable's window.
pub fn period_key(variable: &str) -> Arc<str> {
    format!("{variable}_period").into()
}

pub(crate) fn period_field(variable: &str) -> Field {
    let field = Field::new(period_key(variable), ColumnType::Float64, Role::Variable);
    field.described(&format!("Length of the window of {variable}"), "s")
}

/// The columns that a load adds to every row.
pub fn provenance() -> [Field; 3] {
    [IMPORT_TIME, URI, FIRST_STEP].map(field)
}

/// Whether a standard column has this name, in any letter case.
pub(crate) fn is_standard(name: &str) -> bool {
    // Files have their own `region_name`, which keeps that name unless regions are selected.
    STANDARD.iter().any(|(known, ..)| known.eq_ignore_ascii_case(name) && !known.starts_with("region_"))
}

/// Whether this is a standard column that files themselves give, and not one that a load adds to their rows.
pub(crate) fn is_coordinate(key: &str) -> bool {
    COORDINATES.contains(&key)
}

/// `longitude` within −180…360, which holds both of the ranges in use.
pub(crate) fn usual_longitude(longitude: f64) -> f64 {
    if (-180.0..=360.0).contains(&longitude) {
        // Adding zero turns −0 into 0.
        return longitude + 0.0;
    }
    shifted_longitude(longitude.rem_euclid(360.0), 0.0)
}

/// Rounding keeps 380.2 less 360 from becoming 20.19999999999999.
pub(crate) fn shifted_longitude(longitude: f64, degrees: f64) -> f64 {
    ((longitude + degrees) * 1e12).round() / 1e12 + 0.0
}
