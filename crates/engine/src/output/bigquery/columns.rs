//! How the columns of a load meet those of a table, and how a new table is laid out.

use std::collections::HashMap;

use gcp::bigquery::{Column, Table, TableSettings, Type, column_names};
use grids::GribLayout;
use grids::columns::{GEO_POINT, IMPORT_TIME, STEP, TIME, VALID_TIME};
use table::{ColumnType, MAX_COLUMNS, NamedField, Schema};

use super::{BigQueryTable, limits};
use crate::log::{Layout, Partitioning, TimeUnit};
use crate::output::{Incoming, PartLayout};
use crate::{Error, Result};

const MOST_CLUSTERING_COLUMNS: usize = 4;
/// ecCodes' usual values of `stepType`.
const STEP_TYPES: [&str; 9] = ["instant", "accum", "avg", "max", "min", "diff", "rms", "sd", "cov"];

/// `schema` with the names and types of the `existing` columns, and the columns that are lacking there.
pub(super) fn fit(schema: &Schema, existing: &[Column]) -> std::result::Result<(Schema, Vec<Column>), String> {
    let by_name: HashMap<_, _> = existing.iter().map(|column| (column.name.to_ascii_lowercase(), column)).collect();
    let mut names = column_names(schema).into_iter();
    let mut lacking = Vec::new();
    let mut conflicts = Vec::new();
    let fitted = schema.changed(|NamedField { field, .. }| {
        let name = names.next().expect("each column has a name");
        let kind = Type::of(field.kind);
        let Some(column) = by_name.get(&name.to_ascii_lowercase()) else {
            lacking.push(Column { name: name.clone(), kind, is_nullable: true, description: field.label() });
            return (name, field.kind);
        };
        let fitted = column.kind.fit(field.kind);
        if fitted.is_none() {
            conflicts.push(format!("its column {name} is {}, but the data's is {kind}", column.kind));
        }
        (column.name.clone(), fitted.unwrap_or(field.kind))
    });

    if !conflicts.is_empty() {
        return Err(format!(
            "{}; change the column's type, leave the variable out, or load into another table",
            conflicts.join("; ")
        ));
    }
    if existing.len() + lacking.len() > MAX_COLUMNS {
        return Err(format!("it would have more than {MAX_COLUMNS} columns; choose some with --variables"));
    }
    Ok((fitted, lacking))
}

/// The layout of the GRIB fields that a table holds, if its columns tell.
pub(super) fn grib_layout(table: &Table) -> Option<GribLayout> {
    let columns = table.columns();
    let has = |name| columns.iter().any(|column| column.name == name);
    if columns.iter().any(|column| is_wide_name(&column.name)) {
        return Some(GribLayout::Wide);
    }
    (has(STEP) && has(VALID_TIME)).then_some(GribLayout::Levels)
}

/// Whether a name has a type of level, one or two numbers, a type of step and a variable: `surface_0_00_instant_t`.
fn is_wide_name(name: &str) -> bool {
    let words: Vec<_> = name.split('_').skip(1).collect();
    let numbers = words.iter().take_while(|word| word.trim_start_matches('m').parse::<u64>().is_ok()).count();
    matches!(numbers, 1 | 2) && words.len() > numbers + 1 && STEP_TYPES.contains(&words[numbers])
}

/// A table that is to be created.
pub(super) struct Design {
    pub columns: Vec<Column>,
    pub settings: TableSettings,
    pub layout: PartLayout,
}

impl BigQueryTable {
    /// Designs a new table for these rows. It asks nothing of BigQuery.
    pub(super) fn design(&self, incoming: &Incoming) -> Result<Design> {
        let (schema, columns) = fit(incoming.schema, &[]).map_err(|cause| self.conflict(cause))?;
        let partitioning = partitioning_for(&schema, incoming.layout)?;
        let unit = partitioning.by().filter(|(column, _)| *column != IMPORT_TIME).map(|(_, unit)| unit);
        let partition_limit = limits::check_partitions(unit, incoming).map_err(|cause| self.conflict(cause))?;
        let settings = settings_for(&schema, incoming.layout)?;
        Ok(Design { columns, settings, layout: PartLayout { schema, layout: Layout::default(), partition_limit } })
    }

    pub(super) fn conflict(&self, cause: String) -> Error {
        Error::Conflict { table: self.name.to_string(), cause }
    }
}

/// The partitioning of a new table with this schema. BigQuery's months, 1960 to 2159, are within all its limits.
fn partitioning_for(schema: &Schema, asked: &Layout) -> Result<Partitioning> {
    let is_time = |name: &str| find(schema, name).is_some_and(|column| column.field.kind == ColumnType::Timestamp);
    match &asked.partitioning {
        None if is_time(TIME) => Ok(Partitioning::Month(TIME.to_owned())),
        None => Ok(Partitioning::None),
        Some(chosen) => match chosen.by() {
            Some((column, _)) if !is_time(column) => Err(Error::Selection(format!(
                "--partition_by: the data has no column of timestamps called {column}; it always has {IMPORT_TIME}"
            ))),
            _ => Ok(chosen.clone()),
        },
    }
}

/// The settings of a new table with this schema.
fn settings_for(schema: &Schema, asked: &Layout) -> Result<TableSettings> {
    let can_cluster = |name: &str| find(schema, name).is_some_and(|column| Type::of(column.field.kind).can_cluster());
    let usual =
        || [TIME, VALID_TIME, GEO_POINT].into_iter().filter(|name| can_cluster(name)).map(str::to_owned).collect();
    let clustering: Vec<String> = asked.clustering.clone().unwrap_or_else(usual);
    if clustering.len() > MOST_CLUSTERING_COLUMNS || !clustering.iter().all(|name| can_cluster(name)) {
        let names: Vec<_> =
            schema.columns().iter().map(|column| column.name.as_str()).filter(|name| can_cluster(name)).collect();
        return Err(Error::Selection(format!(
            "--cluster_by takes up to {MOST_CLUSTERING_COLUMNS} columns that are not FLOAT64; these are: {}",
            names.join(", ")
        )));
    }
    let partitioning = partitioning_for(schema, asked)?;
    let partitioning = partitioning.by().map(|(column, unit)| (column.to_owned(), unit.name().to_uppercase()));
    Ok(TableSettings { description: None, partitioning, clustering })
}

/// The flags that ask for another layout than an existing table has.
pub(super) fn unmet_flags(table: &Table, asked: &Layout) -> Vec<&'static str> {
    let mut flags = Vec::new();
    if let Some(partitioning) = &asked.partitioning {
        let wanted = partitioning.by().map(|(column, unit)| (column.to_ascii_lowercase(), Some(unit)));
        let found = table.partitioning().map(|(column, unit)| (column.to_ascii_lowercase(), TimeUnit::named(unit)));
        if wanted != found {
            flags.push("--partition_by");
        }
    }
    if let Some(clustering) = &asked.clustering
        && !clustering.join(" ").eq_ignore_ascii_case(&table.clustering().join(" "))
    {
        flags.push("--cluster_by");
    }
    flags
}

fn find<'a>(schema: &'a Schema, name: &str) -> Option<&'a NamedField> {
    schema.columns().iter().find(|column| column.name.eq_ignore_ascii_case(name))
}
