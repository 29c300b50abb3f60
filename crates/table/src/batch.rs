//! Some rows of a table, as a scan hands them over.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use crate::{Column, Error, Pattern, Result, SourceError};

/// Rows whose columns are known by their [`Field::key`](crate::Field::key). Absent columns are NULL.
///
/// Columns can be deferred, so that a batch of hundreds of variables is never in memory whole.
pub struct Batch {
    rows: usize,
    pub(crate) columns: Vec<(Arc<str>, ColumnSource)>,
}

/// A column, or the means to get it.
pub(crate) enum ColumnSource {
    /// See [`Batch::push`].
    Ready(Column),
    /// See [`Batch::defer`].
    Deferred(MakeColumn),
    /// See [`Batch::share`].
    Shared { identity: u128, make: MakeColumn },
    /// See [`Batch::share_by_rows`].
    SharedByRows { identity: u128, make: MakeRows },
}

type ColumnResult<E = SourceError> = std::result::Result<Column, E>;
type MakeColumn = Box<dyn Fn() -> ColumnResult + Send + Sync>;
type MakeRows = Box<dyn Fn(Range<usize>) -> ColumnResult + Send + Sync>;

impl Batch {
    /// A batch of `rows` rows, without columns.
    pub fn new(rows: usize) -> Self {
        Self { rows, columns: Vec::with_capacity(16) }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Adds a column.
    pub fn push(&mut self, key: Arc<str>, column: Column) {
        self.columns.push((key, ColumnSource::Ready(column)));
    }

    /// Adds a column that is read when it is needed, perhaps on another thread.
    pub fn defer<E: Into<SourceError>>(
        &mut self,
        key: Arc<str>,
        read: impl Fn() -> ColumnResult<E> + Send + Sync + 'static,
    ) {
        let read = Box::new(move || read().map_err(Into::into));
        self.columns.push((key, ColumnSource::Deferred(read)));
    }

    /// Adds a column that is costly to make, and that is the same in every batch that gives this `identity`.
    /// It is made and encoded once for all of them. `make` must not hold a file open, nor use Rayon.
    pub fn share<E: Into<SourceError>>(
        &mut self,
        key: Arc<str>,
        identity: u128,
        make: impl Fn() -> ColumnResult<E> + Send + Sync + 'static,
    ) {
        let make = Box::new(move || make().map_err(Into::into));
        self.columns.push((key, ColumnSource::Shared { identity, make }));
    }

    /// Like [`share`](Self::share), for a column of which any range of rows can be made. Large ones are made in parts.
    pub fn share_by_rows<E: Into<SourceError>>(
        &mut self,
        key: Arc<str>,
        identity: u128,
        make: impl Fn(Range<usize>) -> ColumnResult<E> + Send + Sync + 'static,
    ) {
        let make = Box::new(move |rows| make(rows).map_err(Into::into));
        self.columns.push((key, ColumnSource::SharedByRows { identity, make }));
    }

    /// Drops the columns whose keys are not wanted. Those that are deferred are never read.
    pub fn retain(&mut self, is_wanted: impl Fn(&str) -> bool) {
        self.columns.retain(|(key, _)| is_wanted(key));
    }

    /// Replaces the column `key` with what `change` makes of it, under `new_key`. A deferred column stays deferred.
    ///
    /// Changes that give other results must have another `identity`.
    pub fn change(
        &mut self,
        key: &str,
        new_key: &Arc<str>,
        identity: u128,
        change: impl Fn(Column) -> Result<Column> + Send + Sync + 'static,
    ) -> Result<()> {
        let Some(index) = self.columns.iter().position(|(own, _)| **own == *key) else { return Ok(()) };
        let changed = match self.columns.swap_remove(index).1 {
            ColumnSource::Ready(column) => ColumnSource::Ready(change(column)?),
            ColumnSource::Deferred(make) => ColumnSource::Deferred(Box::new(move || Ok(change(make()?)?))),
            ColumnSource::Shared { identity: own, make } => {
                ColumnSource::Shared { identity: own ^ identity, make: Box::new(move || Ok(change(make()?)?)) }
            }
            ColumnSource::SharedByRows { identity: own, make } => {
                let make = Box::new(move |rows| Ok(change(make(rows)?)?));
                ColumnSource::SharedByRows { identity: own ^ identity, make }
            }
        };
        self.columns.push((new_key.clone(), changed));
        Ok(())
    }

    /// Passes the outcome of each [deferred](Self::defer) read through `check`, which may turn it into an error.
    pub fn check_reads(&mut self, check: impl Fn(ColumnResult) -> ColumnResult + Clone + Send + Sync + 'static) {
        for (key, source) in std::mem::take(&mut self.columns) {
            if let ColumnSource::Deferred(read) = source {
                let check = check.clone();
                self.defer(key, move || check(read()));
            } else {
                self.columns.push((key, source));
            }
        }
    }

    /// Reads the columns one by one.
    pub fn columns(&self) -> impl Iterator<Item = Result<(&str, Cow<'_, Column>)>> {
        self.columns.iter().map(|(key, source)| Ok((key.as_ref(), source.read(self.rows)?)))
    }

    /// Reads the column with this key, if it has one.
    pub fn column(&self, key: &str) -> Result<Option<Cow<'_, Column>>> {
        let source = self.columns.iter().find(|(own, _)| **own == *key);
        source.map(|(_, source)| source.read(self.rows)).transpose()
    }

    /// A batch of `rows` rows with these columns.
    pub fn of(rows: usize, columns: impl IntoIterator<Item = (Arc<str>, Column)>) -> Self {
        Self { rows, columns: columns.into_iter().map(|(key, column)| (key, ColumnSource::Ready(column))).collect() }
    }

    /// Reads all columns, on all threads.
    pub fn read_columns(&self) -> Result<Vec<(Arc<str>, Column)>> {
        self.columns.par_iter().map(|(key, source)| Ok((key.clone(), source.read(self.rows)?.into_owned()))).collect()
    }

    /// For each list of row ranges, the batch of those rows. The columns are read only once.
    pub fn split(&self, pieces: &[Vec<Range<usize>>]) -> Result<Vec<Self>> {
        let columns = self.read_columns()?;
        let batch_of = |ranges: &Vec<Range<usize>>| {
            let mut batch = Self::new(ranges.iter().map(Range::len).sum());
            let indices = LazyCell::new(|| ranges.iter().cloned().flatten().map(|row| row as u32).collect());
            for (key, column) in &columns {
                let piece = match &ranges[..] {
                    [only] => column.slice(only.start, only.len())?,
                    _ => column.take(&indices)?,
                };
                batch.push(key.clone(), piece);
            }
            Ok(batch)
        };
        pieces.par_iter().map(batch_of).collect()
    }

    /// Its rows so many times over. The columns become patterns, so no value is copied more than once.
    pub fn repeated(self, times: usize) -> Result<Self> {
        if times == 1 {
            return Ok(self);
        }
        let mut batch = Self::new(self.rows * times);
        for column in self.columns() {
            let (key, column) = column?;
            let pattern = match &*column {
                Column::Pattern(pattern) if self.rows.is_multiple_of(pattern.period()) => pattern.clone(),
                other => Pattern { values: other.expand(self.rows)?, repeat: 1 },
            };
            batch.push(key.into(), Column::Pattern(pattern));
        }
        Ok(batch)
    }

    /// Reads the deferred columns, which lets go of their file.
    pub(crate) fn read_deferred(&mut self) -> Result<()> {
        for (_, source) in &mut self.columns {
            if let ColumnSource::Deferred(_) = source {
                let column = source.read(self.rows)?.into_owned();
                *source = ColumnSource::Ready(column);
            }
        }
        Ok(())
    }

    /// About how much memory the batch takes once its deferred columns are read.
    pub fn estimated_bytes(&self) -> usize {
        const BYTES_PER_COLUMN: usize = 300;
        const BYTES_PER_VALUE: usize = 4;

        let columns_with_values = self.columns.iter().filter(|(_, source)| source.holds_each_row()).count();
        self.columns.len() * BYTES_PER_COLUMN + columns_with_values * self.rows * BYTES_PER_VALUE
    }
}

impl ColumnSource {
    /// The identity of a shared column.
    pub(crate) fn identity(&self) -> Option<u128> {
        match self {
            Self::Shared { identity, .. } | Self::SharedByRows { identity, .. } => Some(*identity),
            Self::Ready(_) | Self::Deferred(_) => None,
        }
    }

    /// Gets the column, and checks that it has the `rows` rows of its batch.
    pub(crate) fn read(&self, rows: usize) -> Result<Cow<'_, Column>> {
        let column = match self {
            Self::Ready(column) => Cow::Borrowed(column),
            Self::Deferred(make) | Self::Shared { make, .. } => Cow::Owned(make().map_err(Error::Source)?),
            Self::SharedByRows { make, .. } => Cow::Owned(make(0..rows).map_err(Error::Source)?),
        };
        if !column.fits(rows) {
            return Err(Error::Mismatch(format!("a column does not have the {rows} rows of its batch")));
        }
        Ok(column)
    }

    /// Whether its batch will hold a value for each row in memory.
    pub(crate) fn holds_each_row(&self) -> bool {
        match self {
            Self::Ready(Column::Pattern(_)) | Self::Shared { .. } | Self::SharedByRows { .. } => false,
            Self::Ready(_) | Self::Deferred(_) => true,
        }
    }
}
