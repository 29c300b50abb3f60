//! The actions of a Delta Lake log, as <https://github.com/delta-io/delta/blob/master/PROTOCOL.md> defines them.
//!
//! The log uses no table feature, so every reader of Delta can open it. This module only makes the bytes of its files.

mod checkpoint;

use jiff::{RoundMode, Timestamp, TimestampRound, Unit};
use serde::Serialize;
use serde_json::{Map, Value as Json, json};

pub use self::checkpoint::checkpoint;
use crate::{ColumnType, NamedField, ParquetReader, Schema, Value};

const READER_VERSION: i32 = 1;
const WRITER_VERSION: i32 = 2;
/// Files have statistics for this many of their first columns, which is Delta's default.
const INDEXED_COLUMNS: usize = 32;
/// A double holds every integer below this exactly.
const EXACT_INTEGERS: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

/// One line of a commit.
#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
#[expect(missing_docs, reason = "the names are the protocol's")]
pub enum Action {
    CommitInfo { timestamp: i64, operation: &'static str, engine_info: &'static str },
    Protocol { min_reader_version: i32, min_writer_version: i32 },
    MetaData(Metadata),
    Add(AddFile),
    Remove { path: String, deletion_timestamp: i64, data_change: bool },
}

impl Action {
    /// The protocol that this module writes.
    pub const PROTOCOL: Self =
        Self::Protocol { min_reader_version: READER_VERSION, min_writer_version: WRITER_VERSION };
}

/// The content of the file that holds a commit.
pub fn commit(actions: &[Action]) -> Vec<u8> {
    let line = |action| serde_json::to_string(action).expect("all keys are text") + "\n";
    actions.iter().map(line).collect::<String>().into_bytes()
}

/// The identity and the columns of a table.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Metadata {
    id: String,
    format: Json,
    schema_string: String,
    partition_columns: [String; 0],
    configuration: Map<String, Json>,
}

impl Metadata {
    /// The `id` is spelled as a UUID.
    pub fn new(id: u128, schema: &Schema) -> Self {
        let hex = format!("{id:032x}");
        let fields: Vec<_> = schema.columns().iter().map(struct_field).collect();
        Self {
            id: [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-"),
            format: json!({ "provider": "parquet", "options": {} }),
            schema_string: json!({ "type": "struct", "fields": fields }).to_string(),
            partition_columns: [],
            configuration: Map::new(),
        }
    }
}

fn struct_field(column: &NamedField) -> Json {
    let label = column.field.label();
    let metadata = if label.is_empty() { json!({}) } else { json!({ "comment": label }) };
    json!({ "name": column.name, "type": type_name(column.field.kind), "nullable": true, "metadata": metadata })
}

/// Delta has no unsigned integers. They get the types that Spark reads them as.
fn type_name(kind: ColumnType) -> &'static str {
    match kind {
        ColumnType::Int8 => "byte",
        ColumnType::Int16 | ColumnType::UInt8 => "short",
        ColumnType::Int32 | ColumnType::UInt16 => "integer",
        ColumnType::Int64 | ColumnType::UInt32 => "long",
        ColumnType::UInt64 => "decimal(20,0)",
        ColumnType::Float32 => "float",
        ColumnType::Float64 => "double",
        ColumnType::Timestamp => "timestamp",
        ColumnType::Date => "date",
        ColumnType::Text => "string",
        ColumnType::Point | ColumnType::Polygon => "binary",
    }
}

/// A Parquet file that is part of a table.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AddFile {
    path: String,
    partition_values: Map<String, Json>,
    size: i64,
    modification_time: i64,
    data_change: bool,
    stats: String,
}

impl AddFile {
    /// Describes `file`, whose `name` needs no escapes in a URI. It is no `data_change` if its rows were there before.
    pub fn new(name: &str, size: u64, file: &ParquetReader, schema: &Schema, data_change: bool) -> Self {
        Self {
            path: name.to_owned(),
            partition_values: Map::new(),
            size: size as i64,
            modification_time: Timestamp::now().as_millisecond(),
            data_change,
            stats: statistics(file, schema).to_string(),
        }
    }
}

fn statistics(file: &ParquetReader, schema: &Schema) -> Json {
    let rows: usize = (0..file.row_groups()).map(|group| file.rows(group)).sum();
    let mut all = json!({ "numRecords": rows, "minValues": {}, "maxValues": {}, "nullCount": {} });
    for NamedField { name, field } in schema.columns().iter().take(INDEXED_COLUMNS) {
        let statistics = file.statistics(name);
        if let Some(count) = statistics.null_count {
            all["nullCount"][name] = count.into();
        }
        if let Some(range) = statistics.range
            && let Some(least) = bound(range.start(), field.kind, RoundMode::Floor)
            && let Some(greatest) = bound(range.end(), field.kind, RoundMode::Ceil)
        {
            all["minValues"][name] = least;
            all["maxValues"][name] = greatest;
        }
    }
    all
}

/// A value as statistics spell it, if they can. They have times in milliseconds, so those are rounded outward.
fn bound(value: &Value, kind: ColumnType, outward: RoundMode) -> Option<Json> {
    match value {
        Value::Text(text) => Some(text.as_str().into()),
        Value::Time(time) if kind == ColumnType::Date => Some(time.strftime("%Y-%m-%d").to_string().into()),
        Value::Time(time) => {
            let rounded = time.round(TimestampRound::new().smallest(Unit::Millisecond).mode(outward)).ok()?;
            Some(format!("{rounded:.3}")).filter(|text| !text.starts_with('-')).map(Json::from)
        }
        Value::Number(number) => match kind {
            ColumnType::Float32 => number.is_finite().then(|| f64::from(*number as f32).into()),
            ColumnType::Float64 => number.is_finite().then(|| (*number).into()),
            _ => (number.abs() < EXACT_INTEGERS).then(|| (*number as i64).into()),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bounds_hold_the_value_or_are_left_out() {
        let time = Value::time(1_500).unwrap();
        assert_eq!(bound(&time, ColumnType::Timestamp, RoundMode::Floor).unwrap(), "1970-01-01T00:00:00.001Z");
        assert_eq!(bound(&time, ColumnType::Timestamp, RoundMode::Ceil).unwrap(), "1970-01-01T00:00:00.002Z");
        assert_eq!(bound(&Value::Number(0.1), ColumnType::Float32, RoundMode::Ceil).unwrap(), f64::from(0.1f32));
        assert_eq!(bound(&Value::Number(1e18), ColumnType::Int64, RoundMode::Ceil), None);
        assert_eq!(bound(&Value::Number(f64::INFINITY), ColumnType::Float64, RoundMode::Ceil), None);
    }
}
