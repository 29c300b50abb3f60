//! How a map gets its rows.

use std::cell::RefCell;
use std::collections::HashMap;

use arrow_array::{Array, ArrayRef, new_null_array};
use grids::columns::LATITUDE;
use table::{Batch, Column, ColumnType, Query, Result, Schema, Value};

/// Batches whose columns have the names that they have in the table.
pub type Batches = Box<dyn Iterator<Item = Result<Batch>>>;

/// A table that can be drawn.
pub trait Table {
    /// Its columns.
    fn schema(&self) -> &Schema;

    /// Its rows, with the columns of `query`. Rows that its filters rule out may be among them.
    fn batches(&self, query: &Query) -> Result<Batches>;
}

/// The name of a column, and the type that it is wanted in unless that is its own.
type NameAndType = (String, Option<ColumnType>);

/// A batch whose columns are read when they are first needed.
pub(crate) struct Rows<'a> {
    pub count: usize,
    batch: &'a Batch,
    /// The columns that have been asked for.
    read: RefCell<HashMap<NameAndType, Option<ArrayRef>>>,
}

impl<'a> Rows<'a> {
    pub fn of(batch: &'a Batch) -> Self {
        Self { count: batch.rows(), batch, read: RefCell::default() }
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_ok_and(|column| column.is_some())
    }

    pub fn get(&self, name: &str) -> Result<Option<ArrayRef>> {
        self.read_as(name, None)
    }

    /// The column as this type. One that is absent is NULL.
    pub fn typed(&self, name: &str, kind: ColumnType) -> Result<ArrayRef> {
        Ok(self.read_as(name, Some(kind))?.unwrap_or_else(|| new_null_array(&kind.arrow(), self.count)))
    }

    fn read_as(&self, name: &str, kind: Option<ColumnType>) -> Result<Option<ArrayRef>> {
        let key = (name.to_owned(), kind);
        if let Some(known) = self.read.borrow().get(&key) {
            return Ok(known.clone());
        }
        let column = match kind {
            Some(kind) => self.get(name)?.map(|column| table::cast(&column, kind)),
            None => self.batch.column(name)?.map(|column| column.expand(self.count)),
        };
        Ok(self.read.borrow_mut().entry(key).or_insert(column.transpose()?).clone())
    }

    /// The column, unless it is known to have the same value in all rows.
    pub fn unless_constant(&self, name: &str) -> Result<Option<ArrayRef>> {
        if self.constant(name)?.is_some() { Ok(None) } else { self.get(name) }
    }

    pub fn value(&self, name: &str, row: usize) -> Result<Option<Value>> {
        if let Some(constant) = self.constant(name)? {
            return Ok(Value::at(&constant, 0));
        }
        Ok(self.get(name)?.and_then(|column| Value::at(&column, row)))
    }

    /// The only value of a column that is a constant, and has not been read as a whole.
    fn constant(&self, name: &str) -> Result<Option<ArrayRef>> {
        if self.read.borrow().contains_key(&(name.to_owned(), None)) {
            return Ok(None);
        }
        Ok(match self.batch.column(name)?.as_deref() {
            Some(Column::Pattern(pattern)) if pattern.is_constant() => Some(pattern.values.clone()),
            _ => None,
        })
    }

    /// The first of these rows in which a variable has a value and a position.
    pub fn first_value(&self, variable: &str, mut rows: impl Iterator<Item = usize>) -> Result<Option<usize>> {
        let Some(values) = self.get(variable)? else { return Ok(None) };
        let Some(latitudes) = self.get(LATITUDE)? else { return Ok(None) };
        Ok(rows.find(|&row| values.is_valid(row) && latitudes.is_valid(row)))
    }
}

/// The query for these columns.
pub(crate) fn query_of<'a>(columns: impl IntoIterator<Item = &'a str>) -> Query {
    Query { columns: Some(columns.into_iter().map(Into::into).collect()), filters: Vec::new() }
}
