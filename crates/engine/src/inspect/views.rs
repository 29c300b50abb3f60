//! DuckDB's views of an output.

use std::path::Path;

use grids::columns::{TIME, TIME_LABEL, URI, VALID_TIME};
use store::Location;
use table::{ColumnType, Schema};

use super::loaded::{Loaded, LoadedTable, WEATHER};
use crate::Output;
use crate::paths::STATE;

impl Output {
    /// What follows `FROM` to read it with DuckDB. `None` for BigQuery and for standard output.
    pub fn duckdb_table(&self) -> Option<String> {
        let (reader, files) = match self {
            Self::Folder(path) => ("read_parquet", glob_of_parts(path)),
            Self::File(path) => ("read_parquet", glob_of_file(path)),
            Self::Csv(path) => ("read_csv", glob_of_file(path)),
            Self::StandardOutput | Self::BigQuery(_) => return None,
        };
        // By default, DuckDB takes a folder with a name such as `time=2020` for a column.
        Some(if files.contains('=') { format!("{reader}({files}, hive_partitioning = false)") } else { files })
    }
}

impl Loaded {
    /// Statements for DuckDB that set UTC and make a view of each table.
    ///
    /// `weather` and `weather_latest` have the current rows, and `weather_history` has all versions. The views use
    /// globs, so that they follow later loads, unless a glob would not give the table as it is now.
    pub fn views(&self) -> Vec<String> {
        self.statements(|table| table.files.is_tidy && table.files.versioned.is_empty())
    }

    /// The same views of exactly the parts that a gridded table has now, whatever another run adds to its folder.
    pub fn snapshot_views(&self) -> Vec<String> {
        self.statements(|table| table.name != WEATHER)
    }

    fn statements(&self, uses_globs: impl Fn(&LoadedTable) -> bool) -> Vec<String> {
        let mut statements = vec!["SET TimeZone = 'UTC';".to_owned()];
        for table in &self.tables {
            for (name, query) in views_of(table, uses_globs(table)) {
                statements.push(format!("CREATE OR REPLACE VIEW {name} AS {query};"));
            }
        }
        statements
    }
}

/// The name and the query of each view of a table.
fn views_of(table: &LoadedTable, uses_globs: bool) -> Vec<(&'static str, String)> {
    let files = &table.files;
    let parts = if uses_globs { glob_of_parts(&table.folder) } else { list_of(&files.parts) };
    let stored_rows = if files.parts.is_empty() && !uses_globs {
        no_rows(&table.schema)
    } else {
        // Uniting the columns reads every footer, which takes long in a bucket.
        read_parquet(&parts, !files.has_one_schema)
    };
    if table.name != WEATHER {
        return vec![(table.name, stored_rows)];
    }

    let (current_rows, mut all_versions) = if files.versioned.is_empty() {
        (stored_rows, format!("FROM {WEATHER}"))
    } else {
        (without_superseded_rows(table, &parts), stored_rows)
    };
    if !files.history.is_empty() {
        let folder = table.folder.join(STATE).join("history");
        let history = if uses_globs { glob_of_parts(&folder) } else { list_of(&files.history) };
        all_versions += &format!(" UNION ALL BY NAME {}", read_parquet(&history, true));
    }
    vec![(WEATHER, current_rows), ("weather_latest", format!("FROM {WEATHER}")), ("weather_history", all_versions)]
}

pub(crate) fn read_parquet(files: &str, union_by_name: bool) -> String {
    format!("FROM read_parquet({files}, union_by_name = {union_by_name}, hive_partitioning = false)")
}

/// The query for the current rows of a table that has not been upgraded, by the rule of [`super::superseded`].
///
/// The names that it adds have spaces, which no column of a table has.
fn without_superseded_rows(table: &LoadedTable, parts: &str) -> String {
    let mut versioned_parts = Vec::new();
    for part in &table.files.versioned {
        let name = table.files.parts[part.index].path().file_name().unwrap_or_default().to_string_lossy();
        versioned_parts.push(format!("({}, {}, '{}')", text_literal(&name), part.commit, part.selection));
    }
    let versioned_parts = versioned_parts.join(", ");

    let column_or_null = |name: &'static str, kind: ColumnType| {
        let has_column = table.schema.columns().iter().any(|column| column.name == name && column.field.kind == kind);
        if has_column { name } else { "NULL" }
    };
    let time = column_or_null(TIME, ColumnType::Timestamp);
    let label = column_or_null(TIME_LABEL, ColumnType::Text);
    let valid_time = column_or_null(VALID_TIME, ColumnType::Timestamp);
    let key = format!(
        "row(\"part selection\", {URI}, {time}, CASE WHEN {time} IS NULL THEN {label} END, coalesce({valid_time}, {time}))"
    );

    format!(
        r#"WITH versioned("part name", "part commit", "part selection") AS (VALUES {versioned_parts}),
  stored AS NOT MATERIALIZED (
    SELECT * EXCLUDE ("part path", "part name", "part selection"), {key} AS "row key"
    FROM read_parquet({parts}, union_by_name = true, hive_partitioning = false, filename = 'part path')
    LEFT JOIN versioned ON parse_filename("part path") = "part name"),
  newest AS (
    SELECT "row key", max("part commit") AS "part commit" FROM stored WHERE "part commit" IS NOT NULL GROUP BY ALL)
  SELECT * EXCLUDE ("row key", "part commit") FROM stored
  ANTI JOIN newest ON stored."row key" IS NOT DISTINCT FROM newest."row key" AND stored."part commit" < newest."part commit""#
    )
}

/// A query that has these columns and no rows.
fn no_rows(schema: &Schema) -> String {
    let columns: Vec<_> = schema
        .columns()
        .iter()
        .map(|column| format!("NULL::{} AS \"{}\"", duckdb_type(column.field.kind), column.name.replace('"', "\"\"")))
        .collect();
    format!("SELECT {} WHERE false", columns.join(", "))
}

fn duckdb_type(kind: ColumnType) -> &'static str {
    match kind {
        ColumnType::Int8 => "TINYINT",
        ColumnType::Int16 => "SMALLINT",
        ColumnType::Int32 => "INTEGER",
        ColumnType::Int64 => "BIGINT",
        ColumnType::UInt8 => "UTINYINT",
        ColumnType::UInt16 => "USMALLINT",
        ColumnType::UInt32 => "UINTEGER",
        ColumnType::UInt64 => "UBIGINT",
        ColumnType::Float32 => "FLOAT",
        ColumnType::Float64 => "DOUBLE",
        ColumnType::Timestamp => "TIMESTAMPTZ",
        ColumnType::Date => "DATE",
        ColumnType::Text => "VARCHAR",
        ColumnType::Point | ColumnType::Polygon => "GEOMETRY",
    }
}

fn list_of(files: &[Location]) -> String {
    let globs: Vec<_> = files.iter().map(|file| glob_of_file(file.path())).collect();
    format!("[{}]", globs.join(", "))
}

/// A literal that matches the Parquet files in a folder.
fn glob_of_parts(folder: &Path) -> String {
    text_literal(&format!("{}/*.parquet", escape_glob(folder).trim_end_matches('/')))
}

/// A literal that matches only this file.
pub(crate) fn glob_of_file(file: &Path) -> String {
    text_literal(&escape_glob(file))
}

fn escape_glob(path: &Path) -> String {
    let escape = |c: char| if matches!(c, '*' | '?' | '[') { format!("[{c}]") } else { c.to_string() };
    path.to_string_lossy().chars().map(escape).collect()
}

pub(crate) fn text_literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
