//! The columns of a Parquet file that has no log.

use grids::columns::{
    self, FIRST_STEP, GEO_POINT, GEO_POLYGON, IMPORT_TIME, LATITUDE, LONGITUDE, NUMBER, REGION_COVERAGE, REGION_NAME,
    REGION_WEIGHT, SITE_DISTANCE, SITE_NAME, STEP, TIME, TIME_LABEL, URI, VALID_TIME,
};
use table::ColumnType::{self, *};
use table::{Field, NamedField, ParquetReader, Role, Schema};

const STANDARD_NAMES: [&str; 17] = [
    TIME,
    TIME_LABEL,
    STEP,
    VALID_TIME,
    NUMBER,
    LATITUDE,
    LONGITUDE,
    SITE_NAME,
    SITE_DISTANCE,
    REGION_NAME,
    REGION_COVERAGE,
    REGION_WEIGHT,
    GEO_POINT,
    GEO_POLYGON,
    IMPORT_TIME,
    URI,
    FIRST_STEP,
];

const PLAIN_TYPES: [ColumnType; 13] =
    [Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64, Float32, Float64, Timestamp, Date, Text];

/// The schema that the footer gives. Columns of types that weather-mv never writes are left out.
///
/// A footer has no roles. A standard column has its usual one. Of the others, those before `latitude` are coordinates,
/// because a load writes its columns in the order of their roles.
pub(super) fn schema_of(file: &ParquetReader) -> Schema {
    let latitude_index = file.column_index(LATITUDE).unwrap_or(0);
    let mut named_fields = Vec::new();
    for (index, stored) in file.schema().fields().iter().enumerate() {
        let name = stored.name().as_str();
        let standard = STANDARD_NAMES.contains(&name).then(|| columns::field(name));

        let mut kinds = standard.iter().map(|field| field.kind).chain(PLAIN_TYPES);
        let Some(kind) = kinds.find(|kind| kind.arrow() == *stored.data_type()) else { continue };
        let role = match standard {
            Some(field) => field.role,
            None if index < latitude_index => Role::Coordinate,
            None => Role::Variable,
        };

        let metadata = |key: &str| stored.metadata().get(key).map_or("", |text| text.as_str());
        let field = Field::new(name, kind, role).described(metadata("long_name"), metadata("units"));
        named_fields.push(NamedField { name: name.to_owned(), field });
    }
    Schema::of(named_fields)
}
