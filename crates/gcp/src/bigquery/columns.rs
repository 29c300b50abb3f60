//! The names and types that columns have in BigQuery.

use std::collections::HashSet;

use table::{ColumnType, Schema};

const LONGEST_NAME: usize = 300;
const RESERVED_PREFIXES: [&str; 9] = [
    "_TABLE_",
    "_FILE_",
    "_PARTITION",
    "_ROW_TIMESTAMP",
    "__ROOT__",
    "_COLIDENTIFIER",
    "_CHANGE_SEQUENCE_NUMBER",
    "_CHANGE_TYPE",
    "_CHANGE_TIMESTAMP",
];

/// A type of column, by its name in GoogleSQL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Type(String);

impl Type {
    /// The type that values of this kind load as.
    pub fn of(kind: ColumnType) -> Self {
        Self::named(match kind {
            ColumnType::Float32 | ColumnType::Float64 => "FLOAT64",
            ColumnType::Timestamp => "TIMESTAMP",
            ColumnType::Text => "STRING",
            ColumnType::Point | ColumnType::Polygon => "GEOGRAPHY",
            _ => "INT64",
        })
    }

    /// The API answers with the older names.
    pub(super) fn named(name: &str) -> Self {
        Self(
            match name {
                "FLOAT" => "FLOAT64",
                "INTEGER" => "INT64",
                _ => name,
            }
            .to_owned(),
        )
    }

    /// The kind that values of `kind` must be given for a column of this type, if they fit one.
    pub fn fit(&self, kind: ColumnType) -> Option<ColumnType> {
        let widened = Some(ColumnType::Float64).filter(|_| kind.arrow().is_integer());
        [kind].into_iter().chain(widened).find(|&kind| Self::of(kind) == *self)
    }

    /// Whether a table can be clustered by such a column.
    pub fn can_cluster(&self) -> bool {
        self.0 != "FLOAT64"
    }
}

impl std::fmt::Display for Type {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&self.0)
    }
}

/// A name that BigQuery accepts for each column: nearly always its own.
pub fn column_names(schema: &Schema) -> Vec<String> {
    let mut taken: HashSet<_> = schema.columns().iter().map(|column| column.name.to_ascii_uppercase()).collect();
    let mut accepted = |name: &str| {
        let is_reserved = RESERVED_PREFIXES.iter().any(|prefix| name.to_ascii_uppercase().starts_with(prefix));
        let starts_well = name.starts_with(|c: char| !c.is_ascii_digit()) && !is_reserved;
        if starts_well && name.len() <= LONGEST_NAME {
            return name.to_owned();
        }
        let stem = format!("{}{}", if starts_well { "" } else { "v_" }, &name[..name.len().min(LONGEST_NAME - 10)]);
        let mut names = [stem.clone()].into_iter().chain((2..).map(|copy| format!("{stem}_{copy}")));
        names.find(|name| taken.insert(name.to_ascii_uppercase())).expect("numbers do not run out")
    };
    schema.columns().iter().map(|column| accepted(&column.name)).collect()
}
