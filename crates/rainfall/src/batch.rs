//! Some files that are read together, before their place among all files is known.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use arrow_array::{Array, StringArray};
use serde::{Deserialize, Serialize};
use store::Digest;
use table::{Column, Slice};

use crate::{Files, Table};

/// The largest file. Transcriptions take 42 kB, and the longest station record less.
const MAX_FILE_BYTES: u64 = 16 << 20;

/// Why a file adds no rows, with its line or key.
pub(crate) type Cause = String;

/// Gathers the rows of files of one kind.
pub(crate) trait Gather: Send {
    /// What the tables call the file at this relative path.
    fn source_path(&self, path: &str) -> String;

    /// After an error nothing has been added.
    fn add(&mut self, path: &str, text: &str) -> Result<(), Cause>;

    /// A slice for each table but that of the errors.
    fn into_slices(self: Box<Self>, first_id: i64) -> Vec<Slice>;
}

/// A file that adds no rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rejection {
    /// As in the tables.
    pub source_path: String,
    /// What is wrong with it, and where.
    pub cause: String,
}

/// The rows of some files.
pub struct Batch {
    /// The number of files that gave rows.
    pub loaded: usize,
    /// The others.
    pub rejected: Vec<Rejection>,
    /// Stands for the versions of the files that were read; see [`Files::version`].
    pub version: Digest,
    gathered: Box<dyn Gather>,
    tables: &'static [Table],
}

impl Batch {
    pub(crate) fn read(mut rows: impl Gather + 'static, files: &Files, range: Range<usize>) -> Self {
        let (mut bytes, mut rejected, mut versions) = (Vec::new(), Vec::new(), Vec::new());
        for path in &files.paths[range.clone()] {
            let read = match files.faults.get(path) {
                Some(fault) => Err(fault.clone()),
                None => read_whole(&files.root.join(path), &mut bytes).map_err(|error| error.to_string()),
            };
            if let Err(cause) = read.and_then(|metadata| {
                versions.push(Digest::of_version(path, &metadata));
                rows.add(path, &cells::decode_text(&bytes[..metadata.len() as usize])?)
            }) {
                rejected.push(Rejection { source_path: rows.source_path(path), cause });
            }
        }
        Self {
            loaded: range.len() - rejected.len(),
            rejected,
            version: versions.into_iter().sum(),
            gathered: Box::new(rows),
            tables: files.kind.tables(),
        }
    }

    /// A slice for each table. The files that loaded are numbered from `first_id`.
    pub fn into_slices(self, first_id: i64) -> Vec<Slice> {
        let mut slices = self.gathered.into_slices(first_id);
        let columns = [texts(&self.rejected, |it| Some(&it.source_path)), texts(&self.rejected, |it| Some(&it.cause))];
        slices.push(self.tables[slices.len()].slice(self.rejected.len(), columns));
        slices
    }
}

/// Reads the file into the start of `bytes`.
fn read_whole(path: &Path, bytes: &mut Vec<u8>) -> io::Result<Metadata> {
    let mut file = File::open(path)?;
    let metadata = file.metadata()?;
    let length = match metadata.len() {
        0 => return Err(io::Error::other("it is empty")),
        length @ 1..=MAX_FILE_BYTES => length as usize,
        _ => return Err(io::Error::other(format!("it is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20))),
    };
    bytes.resize(bytes.len().max(length), 0);
    file.read_exact(&mut bytes[..length])?;
    Ok(metadata)
}

impl Table {
    /// Rows with these as their first columns.
    pub(crate) fn slice(&self, rows: usize, columns: impl IntoIterator<Item = Column>) -> Slice {
        let mut slice = Slice::new(rows);
        self.columns.iter().zip(columns).for_each(|(&(name, _), column)| slice.push(name.into(), column));
        slice
    }
}

pub(crate) fn plain(values: impl Array + 'static) -> Column {
    Column::Plain(Arc::new(values))
}

pub(crate) fn texts<'a, T, S: AsRef<str>>(items: &'a [T], text: impl Fn(&'a T) -> Option<S>) -> Column {
    plain(items.iter().map(text).collect::<StringArray>())
}

/// The start of a text that may be very long, to quote in a cause.
pub(crate) fn quoted(text: &str) -> String {
    format!("{:?}", text.chars().take(40).collect::<String>())
}
