//! The columns and the rows that a query needs, in terms that Polars and DuckDB can both be translated to.

use std::ops::Bound;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use table::{ColumnType, Filter, Query, Schema, Value};

use crate::{Error, Result, suggestions};

/// Engines compare numbers in other types than ours, so each bound gives way by this share.
const TOLERANCE: f64 = 1e-6;

/// What a query needs. The default is everything.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Wanted {
    /// The names of the columns, or `None` for all. They come in the order of the table.
    pub columns: Option<Vec<String>>,
    /// Rows that fail it may be left out. Many of them still come, so the caller must apply it too.
    pub condition: Condition,
}

/// Something that a row must meet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Condition {
    /// Any row may meet it.
    #[default]
    Unknown,
    /// All of these.
    And(Vec<Condition>),
    /// One of these.
    Or(Vec<Condition>),
    /// The column of this name is NULL.
    IsNull(String),
    /// A column, and the least and the greatest value that it may have. A time is ISO 8601 text, and null is no limit.
    Between(String, Json, Json),
}

impl Wanted {
    /// Its columns among those of a table, and the query for a scan of that.
    pub(super) fn in_table(&self, table: &Schema) -> Result<(Schema, Query)> {
        let mut query = Query { columns: None, filters: self.condition.filters(table) };
        let Some(names) = &self.columns else { return Ok((table.clone(), query)) };

        let unknown: Vec<_> = names.iter().filter(|name| table.named(name).is_none()).cloned().collect();
        if !unknown.is_empty() {
            let known: Vec<_> = table.columns().iter().map(|column| column.name.as_str()).collect();
            return Err(Error::Selection(format!("no input has {}", suggestions::unknown_variables(&unknown, &known))));
        }
        let mut columns = table.columns().to_vec();
        columns.retain(|column| names.iter().any(|name| name.eq_ignore_ascii_case(&column.name)));
        // Rows can be counted only if they have a column, and the first is a cheap one.
        columns.extend(table.columns().first().filter(|_| names.is_empty()).cloned());
        query.columns = Some(columns.iter().map(|column| column.field.key.clone()).collect());
        Ok((Schema::of(columns), query))
    }
}

impl Condition {
    /// Filters that every row which meets it passes.
    fn filters(&self, table: &Schema) -> Vec<Filter> {
        match self {
            Self::Unknown => Vec::new(),
            Self::And(all) => all.iter().flat_map(|condition| condition.filters(table)).collect(),
            Self::Or(any) => any.iter().map(|condition| condition.filters(table)).reduce(either).unwrap_or_default(),
            Self::IsNull(name) => {
                Vec::from_iter(table.named(name).map(|it| Filter::equal_to(it.field.key.clone(), None)))
            }
            Self::Between(name, least, greatest) => {
                let Some(field) = table.named(name).map(|column| &column.field) else { return Vec::new() };
                let bounds = bound(least, field.kind, -1.0).zip(bound(greatest, field.kind, 1.0));
                Vec::from_iter(bounds.map(|range| Filter {
                    column: field.key.clone(),
                    ranges: vec![range],
                    keeps_null: false,
                }))
            }
        }
    }
}

/// Only a column that both sides filter is limited, to what either allows.
fn either(mut ours: Vec<Filter>, theirs: Vec<Filter>) -> Vec<Filter> {
    ours.retain_mut(|filter| {
        let Some(other) = theirs.iter().find(|other| other.column == filter.column) else { return false };
        filter.ranges.extend(other.ranges.iter().cloned());
        filter.keeps_null |= other.keeps_null;
        true
    });
    ours
}

/// `None` if the value is not of the column's kind. A number moves a little in the direction that is `outward`.
fn bound(value: &Json, kind: ColumnType, outward: f64) -> Option<Bound<Value>> {
    let value = match (value, kind) {
        (Json::Null, _) => return Some(Bound::Unbounded),
        (Json::String(text), ColumnType::Text) => Value::Text(text.clone()),
        (Json::String(text), ColumnType::Timestamp) => Value::Time(grids::parse_time(text).ok()?),
        (Json::Number(number), _) if kind.arrow().is_numeric() => {
            let number = number.as_f64()?;
            Value::Number(number + outward * TOLERANCE * number.abs())
        }
        _ => return None,
    };
    Some(Bound::Included(value))
}
