//! The names and types that columns have in BigQuery.

use std::collections::HashSet;

use table::{ColumnType, Schema};

const MAX_NAME_LENGTH: usize = 300;
/// A name that must change is cut to this length, which leaves room for a prefix and a number.
const MAX_STEM_LENGTH: usize = MAX_NAME_LENGTH - 10;
/// No name may start with one of these, in any letter case.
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
            ColumnType::Date => "DATE",
            ColumnType::Text => "STRING",
            ColumnType::Point | ColumnType::Polygon => "GEOGRAPHY",
            _ => "INT64",
        })
    }

    /// The type with this name. The API answers with the names of legacy SQL.
    pub(super) fn named(name: &str) -> Self {
        let name = match name {
            "FLOAT" => "FLOAT64",
            "INTEGER" => "INT64",
            _ => name,
        };
        Self(name.to_owned())
    }

    /// The kind that values of `kind` must be given for a column of this type, if they fit one.
    pub fn fit(&self, kind: ColumnType) -> Option<ColumnType> {
        if *self == Self::of(kind) {
            return Some(kind);
        }
        if *self == Self::of(ColumnType::Float64) && kind.arrow().is_integer() {
            return Some(ColumnType::Float64);
        }
        None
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
    // BigQuery ignores letter case, so these are in capitals.
    let mut taken: HashSet<_> = schema.columns().iter().map(|column| column.name.to_ascii_uppercase()).collect();

    let mut names = Vec::new();
    for column in schema.columns() {
        if has_valid_start(&column.name) && column.name.len() <= MAX_NAME_LENGTH {
            names.push(column.name.clone());
        } else {
            let substitute = substitute_for(&column.name, &taken);
            taken.insert(substitute.to_ascii_uppercase());
            names.push(substitute);
        }
    }
    names
}

fn has_valid_start(name: &str) -> bool {
    let capitals = name.to_ascii_uppercase();
    let is_reserved = RESERVED_PREFIXES.iter().any(|prefix| capitals.starts_with(prefix));
    name.starts_with(|first: char| !first.is_ascii_digit()) && !is_reserved
}

/// A valid name that is like `name` and is not `taken`. A schema's names are ASCII, so they can be cut anywhere.
fn substitute_for(name: &str, taken: &HashSet<String>) -> String {
    let prefix = if has_valid_start(name) { "" } else { "v_" };
    let stem = format!("{prefix}{}", &name[..name.len().min(MAX_STEM_LENGTH)]);

    let mut substitute = stem.clone();
    let mut number = 1;
    while taken.contains(&substitute.to_ascii_uppercase()) {
        number += 1;
        substitute = format!("{stem}_{number}");
    }
    substitute
}

#[cfg(test)]
mod tests {
    use table::{Field, Role};

    use super::*;

    fn names_for(keys: &[&str]) -> Vec<String> {
        let fields: Vec<_> = keys.iter().map(|&key| Field::new(key, ColumnType::Float32, Role::Variable)).collect();
        let mut schema = Schema::default();
        schema.unite(&fields).unwrap();
        column_names(&schema)
    }

    #[test]
    fn a_valid_name_stays() {
        let keys = ["t2m", "_private", "_tables", "select", &"a".repeat(300)];
        assert_eq!(names_for(&keys), keys);
    }

    #[test]
    fn a_digit_or_a_reserved_start_gets_a_prefix() {
        let names = names_for(&["2t", "_partitiontime", "_FILE_NAME", "10°u"]);
        assert_eq!(names, ["v_2t", "v__partitiontime", "v__FILE_NAME", "v_10_u"]);
    }

    #[test]
    fn a_substitute_yields_to_other_columns_in_any_letter_case() {
        assert_eq!(names_for(&["2t", "V_2T", "v_2t_2"]), ["v_2t_3", "V_2T", "v_2t_2"]);
    }

    #[test]
    fn long_names_are_cut_and_stay_distinct() {
        let long = "a".repeat(300);
        let names = names_for(&[&format!("{long}x"), &format!("{long}y"), &format!("1{long}")]);
        assert_eq!(names, [long[..290].to_owned(), format!("{}_2", &long[..290]), format!("v_1{}", &long[..289])]);
    }

    #[test]
    fn integers_fit_a_column_of_floats_but_not_the_reverse() {
        assert_eq!(Type::named("INTEGER").fit(ColumnType::UInt8), Some(ColumnType::UInt8));
        assert_eq!(Type::named("FLOAT").fit(ColumnType::Float32), Some(ColumnType::Float32));
        assert_eq!(Type::named("FLOAT").fit(ColumnType::Int16), Some(ColumnType::Float64));
        assert_eq!(Type::named("INTEGER").fit(ColumnType::Float32), None);
        assert_eq!(Type::named("FLOAT").fit(ColumnType::Timestamp), None);
    }
}
