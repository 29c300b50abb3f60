//! The two sources, and the tables that each becomes.

use serde::{Deserialize, Serialize};
use table::{ColumnType, Field, Role, Schema};

use crate::{ensemble, stations};

/// A source of rainfall records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// CSV files with the monthly rainfall of one station each.
    Stations,
    /// JSON files with several transcriptions of one sheet of daily rainfall each.
    Ensemble,
}

/// A table whose names, types and order later stages rely on. New columns go last.
pub struct Table {
    /// The name of its folder.
    pub name: &'static str,
    /// What the run's metadata calls its number of rows.
    pub counted_as: Option<&'static str>,
    pub(crate) columns: &'static [(&'static str, ColumnType)],
}

impl Table {
    /// Its columns.
    pub fn schema(&self) -> Schema {
        let fields: Vec<_> = self.columns.iter().map(|&(name, kind)| Field::new(name, kind, Role::Variable)).collect();
        let mut schema = Schema::default();
        schema.unite(&fields).expect("the columns are few and distinct");
        schema
    }

    pub(crate) const fn of_errors(name: &'static str) -> Self {
        Self {
            name,
            counted_as: None,
            columns: &[("source_path", ColumnType::Text), ("error_message", ColumnType::Text)],
        }
    }
}

impl Kind {
    /// The name of its command.
    pub fn name(self) -> &'static str {
        match self {
            Self::Stations => "stations",
            Self::Ensemble => "ensemble",
        }
    }

    /// The last is that of the errors.
    pub fn tables(self) -> &'static [Table] {
        match self {
            Self::Stations => &stations::TABLES,
            Self::Ensemble => &ensemble::TABLES,
        }
    }

    pub(crate) fn extension(self) -> &'static str {
        match self {
            Self::Stations => "csv",
            Self::Ensemble => "json",
        }
    }

    /// Whether a file's name ends as those of this kind do.
    pub fn has_ending_of(self, name: &str) -> bool {
        name.rsplit_once('.').is_some_and(|(_, ending)| ending.eq_ignore_ascii_case(self.extension()))
    }

    /// Whether a file of this name is to be loaded.
    pub(crate) fn takes(self, name: &str) -> bool {
        self.has_ending_of(name)
            && (self == Self::Ensemble || !stations::LEFT_OUT.iter().any(|prefix| name.starts_with(prefix)))
    }

    /// So many usual files fill a row group of the largest table.
    pub fn batch_files(self) -> usize {
        match self {
            Self::Stations => 1200,
            Self::Ensemble => 250,
        }
    }
}
