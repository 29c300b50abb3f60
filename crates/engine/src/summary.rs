//! What a load did.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use table::Schema;

/// Something about one file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Notice {
    /// The file.
    pub uri: String,
    /// What is the matter with it.
    pub message: String,
}

impl Notice {
    pub(crate) fn new(uri: &str, message: impl ToString) -> Self {
        Self { uri: uri.to_owned(), message: message.to_string() }
    }
}

impl std::fmt::Display for Notice {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.uri, self.message)
    }
}

/// The outcome of a load that finished.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// The files whose rows were added.
    pub files_loaded: usize,
    /// How many of those the output already held in an earlier version, whose rows they supersede.
    pub new_versions: usize,
    /// The files that the output already held.
    pub files_skipped: usize,
    /// How many of those were found to be moved or copied files.
    pub files_copied: usize,
    /// The files that have nothing of what was selected.
    pub files_outside: usize,
    /// Those, each with the reason.
    pub outside: Vec<Notice>,
    /// The files that added no rows, each with the cause.
    pub rejected: Vec<Notice>,
    /// What else the user should know, with the first file that it is true of.
    pub notes: Vec<Notice>,
    /// The GRIB fields, variables and bands in the files that were loaded or are outside the selection.
    pub fields_read: usize,
    /// How many of those gave values. The others were not selected, or were copies.
    pub fields_written: usize,
    /// The periods in which some variable is NULL, because its input covers only a part of them.
    #[serde(default)]
    pub periods_incomplete: usize,
    /// The periods that have no rows, because that is so for all variables.
    #[serde(default)]
    pub periods_left_out: usize,
    /// The rows that were added.
    pub rows: u64,
    /// The Parquet files that were added.
    pub parts: usize,
    /// Their size.
    pub bytes: u64,
    /// The `data_import_time` of the new rows.
    pub import_time: Timestamp,
    /// Whether this run finished one that was interrupted.
    pub resumed: bool,
    /// The columns of the new rows.
    pub schema: Schema,
    /// Whether earlier parts have fewer or narrower columns, as in a large folder that awaits `compact`.
    pub needs_union_by_name: bool,
}

impl Summary {
    /// Adds a note, unless another file has the same.
    pub(crate) fn add_note(&mut self, note: Notice) {
        if self.notes.iter().all(|known| known.message != note.message) {
            self.notes.push(note);
        }
    }

    /// Adds the figures of another job of the same commit.
    pub(crate) fn add(&mut self, other: Self) {
        self.files_loaded += other.files_loaded;
        self.new_versions += other.new_versions;
        self.files_skipped += other.files_skipped;
        self.files_copied += other.files_copied;
        self.files_outside += other.files_outside;
        self.fields_read += other.fields_read;
        self.fields_written += other.fields_written;
        self.periods_incomplete += other.periods_incomplete;
        self.periods_left_out += other.periods_left_out;
        self.rows += other.rows;
        self.parts += other.parts;
        self.bytes += other.bytes;
        self.outside.extend(other.outside);
        self.rejected.extend(other.rejected);
        self.notes.extend(other.notes);
        self.schema = other.schema;
        self.needs_union_by_name = other.needs_union_by_name;
    }
}

/// The outcome of a [`RainfallLoad`](crate::RainfallLoad) that finished.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct RainfallSummary {
    /// The files that gave rows.
    pub files_loaded: usize,
    /// The others, each with the cause.
    pub rejected: Vec<Notice>,
    /// What else the user should know.
    pub notes: Vec<Notice>,
    /// The name of each table, and its number of rows.
    #[serde(serialize_with = "as_map")]
    pub tables: Vec<(&'static str, u64)>,
    /// The size of all parts.
    pub bytes: u64,
    /// Whether parts of an interrupted run were kept.
    pub resumed: bool,
}

fn as_map<S: serde::Serializer>(tables: &[(&str, u64)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(tables.iter().copied())
}
