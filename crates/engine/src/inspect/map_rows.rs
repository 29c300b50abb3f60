//! Gives a map the rows of a loaded table or of gridded files.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use table::{Batch, Filter, Query, Schema, SourceError};

use super::loaded::LoadedTable;
use super::superseded::{self, RowGroup};
use crate::scan::Scan;
use crate::scan::grids::GridScan;
use crate::scan::parquet::ParquetScan;
use crate::{Error, Result};

/// The rows of a table that no later load has superseded.
pub(super) struct CurrentRows<'a> {
    table: &'a LoadedTable,
    /// The current rows of the row groups that may have others too.
    rows_of_groups: Arc<HashMap<RowGroup, Vec<Range<usize>>>>,
}

impl<'a> CurrentRows<'a> {
    pub fn of(table: &'a LoadedTable) -> Result<Self> {
        let rows_of_groups = superseded::current_rows(&table.files.parts, &table.files.versioned)?;
        Ok(Self { table, rows_of_groups: Arc::new(rows_of_groups) })
    }
}

impl map::Table for CurrentRows<'_> {
    fn schema(&self) -> &Schema {
        &self.table.schema
    }

    fn batches(&self, query: &Query) -> map::Result<map::Batches> {
        let scan = ParquetScan::new(self.table.files.parts.clone(), self.table.schema.clone());
        let ranges = scan.splits(query).map_err(failed)?;

        // The scan gives one chunk for each row group.
        let groups = ranges.clone().into_iter().flat_map(|range| range.splits.map(move |group| (range.source, group)));
        let rows_of_groups = self.rows_of_groups.clone();
        let batches = scan.read(ranges, query).zip(groups).map(move |(chunk, group)| {
            let batch = chunk.map_err(failed)?.tables.into_iter().flatten().next().unwrap_or_else(|| Batch::new(0));
            match rows_of_groups.get(&group) {
                None => Ok(batch),
                Some(rows) if rows.is_empty() => Ok(Batch::new(0)),
                Some(rows) => Ok(batch.split(std::slice::from_ref(rows))?.remove(0)),
            }
        });
        Ok(Box::new(batches))
    }
}

/// The rows that a load of some files would give.
pub(super) struct RowsOfFiles<'a>(pub &'a Arc<GridScan>);

impl map::Table for RowsOfFiles<'_> {
    fn schema(&self) -> &Schema {
        &self.0.schema
    }

    /// A map knows columns by their names, and the scan of files by their keys.
    fn batches(&self, query: &Query) -> map::Result<map::Batches> {
        let mut columns = self.schema().columns().to_vec();
        columns.retain(|column| query.wants(&column.name));
        let with_key = |filter: &Filter| {
            Some(Filter { column: self.schema().named(&filter.column)?.field.key.clone(), ..filter.clone() })
        };
        let query = Query {
            columns: Some(columns.iter().map(|column| column.field.key.clone()).collect()),
            filters: query.filters.iter().filter_map(with_key).collect(),
        };
        columns.retain(|column| *column.field.key != column.name);

        let with_names = move |mut batch: Batch| {
            for column in &columns {
                batch.change(&column.field.key, &column.name.as_str().into(), 0, Ok)?;
            }
            Ok(batch)
        };
        let chunks = self.0.clone().read(self.0.splits(&query).map_err(failed)?, &query);
        let batches = chunks.flat_map(|chunk| match chunk {
            Ok(chunk) => chunk.tables.into_iter().flatten().map(Ok).collect(),
            Err(error) => vec![Err(failed(error))],
        });
        Ok(Box::new(batches.map(move |batch| with_names(batch?))))
    }
}

fn failed(error: Error) -> table::Error {
    table::Error::Source(SourceError::from(error))
}
