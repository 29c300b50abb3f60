//! The columns of a table, and how those of many files unite.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::{DataType, TimeUnit};
use serde::{Deserialize, Serialize};

/// The most columns that a table may have. It is BigQuery's limit.
pub const MAX_COLUMNS: usize = 10_000;

/// The type of a column. Timestamps are microseconds in UTC, and shapes are well-known binary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the names say it all")]
pub enum ColumnType {
    Int8,
    Int16,
    Int32,
    Int64,
    UInt8,
    UInt16,
    UInt32,
    UInt64,
    Float32,
    Float64,
    Timestamp,
    Text,
    Point,
    Polygon,
}

impl ColumnType {
    /// The Arrow type of such a column.
    pub fn arrow(self) -> DataType {
        match self {
            Self::Int8 => DataType::Int8,
            Self::Int16 => DataType::Int16,
            Self::Int32 => DataType::Int32,
            Self::Int64 => DataType::Int64,
            Self::UInt8 => DataType::UInt8,
            Self::UInt16 => DataType::UInt16,
            Self::UInt32 => DataType::UInt32,
            Self::UInt64 => DataType::UInt64,
            Self::Float32 => DataType::Float32,
            Self::Float64 => DataType::Float64,
            Self::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            Self::Text => DataType::Utf8,
            Self::Point | Self::Polygon => DataType::Binary,
        }
    }

    /// The narrowest type that holds the values of both, if both are numbers or they are equal.
    pub fn widen(self, other: Self) -> Option<Self> {
        use ColumnType::*;
        if self == other {
            return Some(self);
        }
        let (ours, theirs) = (self.whole_numbers()?, other.whole_numbers()?);
        let floating = [self, other].iter().any(|kind| kind.arrow().is_floating());
        let holds = |kind: &Self| {
            kind.whole_numbers().is_some_and(|(low, high)| low <= ours.0.min(theirs.0) && high >= ours.1.max(theirs.1))
        };
        let candidates: &[Self] =
            if floating { &[Float32] } else { &[UInt8, Int8, UInt16, Int16, UInt32, Int32, UInt64, Int64] };
        Some(candidates.iter().copied().find(holds).unwrap_or(Float64))
    }

    /// The range of whole numbers that a numeric type holds exactly.
    fn whole_numbers(self) -> Option<(i128, i128)> {
        let arrow = self.arrow();
        let bits = 8 * arrow.primitive_width()?;
        match self {
            Self::Timestamp => None,
            Self::Float32 => Some((-1 << f32::MANTISSA_DIGITS, 1 << f32::MANTISSA_DIGITS)),
            Self::Float64 => Some((-1 << f64::MANTISSA_DIGITS, 1 << f64::MANTISSA_DIGITS)),
            _ if arrow.is_signed_integer() => Some((-1 << (bits - 1), (1 << (bits - 1)) - 1)),
            _ => Some((0, (1 << bits) - 1)),
        }
    }
}

impl std::fmt::Display for ColumnType {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// What a column is for. A table's columns stand in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// When: `time`, `step`, `valid_time`.
    Time,
    /// Members, levels and other coordinates.
    Coordinate,
    /// Where: `latitude`, `longitude`.
    Position,
    /// What was measured or forecast.
    Variable,
    /// Where the row came from.
    Provenance,
    /// Its point or cell as a shape.
    Shape,
}

/// A column as a file describes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    /// What slices call the column: its name in the file, in any characters.
    pub key: Arc<str>,
    /// The type of its values.
    #[serde(rename = "type")]
    pub kind: ColumnType,
    /// What it is for.
    pub role: Role,
    /// The units of its values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub units: Option<String>,
    /// Its long name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

impl Field {
    /// A field without units or description.
    pub fn new(key: impl Into<Arc<str>>, kind: ColumnType, role: Role) -> Self {
        Self { key: key.into(), kind, role, units: None, description: None }
    }

    /// Sets the long name and the units. An empty text means none.
    pub fn described(self, description: &str, units: &str) -> Self {
        let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        Self { description: given(description), units: given(units), ..self }
    }

    /// The long name and the units in one line: `2 metre temperature [K]`.
    pub fn label(&self) -> String {
        let units = self.units.as_ref().map(|units| format!("[{units}]"));
        self.description.iter().cloned().chain(units).collect::<Vec<_>>().join(" ")
    }
}

/// A field under the name that it has in a table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NamedField {
    /// Made of `A-Za-z0-9_`, and unique in its table even when case is ignored.
    pub name: String,
    /// The column as files describe it.
    #[serde(flatten)]
    pub field: Field,
}

/// Why a file's columns cannot join a table.
#[derive(Debug, thiserror::Error)]
pub enum SchemaError {
    /// The two types have no common one.
    #[error("its column {name} is {found}, but the table's is {expected}")]
    Conflict {
        /// The column.
        name: String,
        /// The table's type.
        expected: ColumnType,
        /// The file's type.
        found: ColumnType,
    },
    /// The table would be too wide.
    #[error("it would take the table past the limit of {MAX_COLUMNS} columns; choose some with --variables")]
    TooWide,
}

/// The columns of a table, in order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Schema {
    columns: Vec<NamedField>,
}

impl Schema {
    /// The columns, in order.
    pub fn columns(&self) -> &[NamedField] {
        &self.columns
    }

    /// A remark on each of `fields` whose units are not those of its column.
    pub fn other_units(&self, fields: &[Field]) -> Vec<String> {
        let theirs: foldhash::HashMap<_, _> = fields.iter().map(|field| (&field.key, &field.units)).collect();
        let remark = |NamedField { name, field }: &NamedField| {
            let (ours, theirs) = (field.units.as_ref()?, theirs.get(&field.key)?.as_ref()?);
            (ours != theirs).then(|| format!("its {name} is in {theirs}, but the column's units are {ours}"))
        };
        self.columns.iter().filter_map(remark).collect()
    }

    /// Whether both have the same names and types in the same order, as readers of several files expect.
    pub fn reads_like(&self, other: &Self) -> bool {
        let outward = |column: &'_ NamedField| (column.name.clone(), column.field.kind);
        self.columns.iter().map(outward).eq(other.columns.iter().map(outward))
    }

    /// Adds the fields that are new and widens the others. Columns keep their names.
    /// After an error the schema is as it was.
    pub fn unite(&mut self, fields: &[Field]) -> Result<(), SchemaError> {
        let places: foldhash::HashMap<&str, usize> =
            self.columns.iter().enumerate().map(|(place, column)| (&*column.field.key, place)).collect();
        let (mut widened, mut new) = (Vec::new(), Vec::new());
        for field in fields {
            let Some(&place) = places.get(&*field.key) else {
                new.push(field);
                continue;
            };
            let NamedField { name, field: ours } = &self.columns[place];
            let conflict = || SchemaError::Conflict { name: name.clone(), expected: ours.kind, found: field.kind };
            widened.push((place, ours.kind.widen(field.kind).ok_or_else(conflict)?));
        }
        if self.columns.len() + new.len() > MAX_COLUMNS {
            return Err(SchemaError::TooWide);
        }
        for (place, kind) in widened {
            self.columns[place].field.kind = kind;
        }
        if !new.is_empty() {
            self.append(&new);
        }
        Ok(())
    }

    /// Like [`unite`](Self::unite), for columns that have their names. Says whether all could keep them.
    pub fn unite_named(&mut self, other: &Self) -> bool {
        let by_key: HashMap<_, _> = self.columns.iter().map(|it| (it.field.key.clone(), it.name.clone())).collect();
        let taken: foldhash::HashSet<_> = by_key.values().map(|name| name.to_ascii_lowercase()).collect();
        let (known, new): (Vec<_>, Vec<_>) = other.columns.iter().partition(|it| by_key.contains_key(&it.field.key));
        let fits = known.iter().all(|it| by_key[&it.field.key] == it.name)
            && new.iter().all(|it| !taken.contains(&it.name.to_ascii_lowercase()))
            && self.unite(&known.iter().map(|it| it.field.clone()).collect::<Vec<_>>()).is_ok();
        if fits {
            self.columns.extend(new.into_iter().cloned());
            self.columns.sort_by_key(|column| column.field.role);
        }
        fits
    }

    fn append(&mut self, new: &[&Field]) {
        let mut taken: foldhash::HashSet<String> =
            self.columns.iter().map(|column| column.name.to_ascii_lowercase()).collect();
        // Coordinates choose their names first, then variables whose names need no cleaning.
        let mut order: Vec<usize> = (0..new.len()).collect();
        order.sort_by_key(|&i| (new[i].role == Role::Variable, column_name(&new[i].key) != *new[i].key));
        let mut names = vec![String::new(); new.len()];
        for i in order {
            let clean = column_name(&new[i].key);
            names[i] = clean.clone();
            for copy in 2.. {
                if taken.insert(names[i].to_ascii_lowercase()) {
                    break;
                }
                names[i] = format!("{clean}_{copy}");
            }
        }
        self.columns.extend(names.into_iter().zip(new).map(|(name, &field)| NamedField { name, field: field.clone() }));
        self.columns.sort_by_key(|column| column.field.role);
    }

    /// The same fields under other names, which must be distinct, and with types that are no narrower.
    pub fn changed(&self, mut change: impl FnMut(&NamedField) -> (String, ColumnType)) -> Self {
        let changed = |column: &NamedField| {
            let (name, kind) = change(column);
            NamedField { name, field: Field { kind, ..column.field.clone() } }
        };
        Self { columns: self.columns.iter().map(changed).collect() }
    }

    /// The same columns for Arrow, with `units` and `long_name` as their metadata.
    pub fn arrow(&self) -> arrow_schema::Schema {
        let fields = self.columns.iter().map(|NamedField { name, field }| {
            let metadata: HashMap<String, String> = [("units", &field.units), ("long_name", &field.description)]
                .into_iter()
                .filter_map(|(key, value)| Some((key.to_owned(), value.clone()?)))
                .collect();
            arrow_schema::Field::new(name, field.kind.arrow(), true).with_metadata(metadata)
        });
        arrow_schema::Schema::new(fields.collect::<Vec<_>>())
    }
}

/// `name` with each character outside `A-Za-z0-9_` replaced by `_`.
pub fn column_name(name: &str) -> String {
    name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect()
}

#[cfg(test)]
mod tests {
    use super::ColumnType::*;
    use super::*;

    fn variables(keys: &[&str], kind: ColumnType) -> Vec<Field> {
        keys.iter().map(|&key| Field::new(key, kind, Role::Variable)).collect()
    }

    #[test]
    fn numbers_widen_as_numpy_promotes_them() {
        for (a, b, both) in [
            (Int8, UInt8, Int16),
            (UInt8, UInt32, UInt32),
            (Int32, UInt32, Int64),
            (Int16, Float32, Float32),
            (Int32, Float32, Float64),
            (Float32, Float64, Float64),
            (Int64, UInt64, Float64),
        ] {
            assert_eq!((a.widen(b), b.widen(a)), (Some(both), Some(both)), "{a} and {b}");
        }
        assert_eq!((Text.widen(Int8), Timestamp.widen(Int64)), (None, None));
    }

    #[test]
    fn names_that_would_clash_are_made_distinct_and_stay() {
        let mut schema = Schema::default();
        schema.unite(&variables(&["a-b", "T", "a_b"], Float32)).unwrap();
        schema.unite(&variables(&["t", "a_b", "a b"], Float32)).unwrap();
        let names: Vec<_> = schema.columns().iter().map(|column| column.name.as_str()).collect();
        assert_eq!(names, ["a_b_2", "T", "a_b", "t_2", "a_b_3"]);
    }

    #[test]
    fn a_conflict_changes_nothing() {
        let mut schema = Schema::default();
        schema.unite(&variables(&["a", "b"], Float32)).unwrap();
        let before = schema.clone();
        let error = schema.unite(&[variables(&["a", "c"], Float64), variables(&["b"], Text)].concat()).unwrap_err();
        assert_eq!(error.to_string(), "its column b is text, but the table's is float32");
        assert_eq!(schema, before);
    }
}
