//! Reads a Parquet file back, as Arrow record batches.

use std::fs::File;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use crate::Result;

/// A batch has about this many values.
const BATCH_VALUES: usize = 1 << 17;

/// A file whose footer has been read.
pub struct Reader(ParquetRecordBatchReaderBuilder<File>);

impl Reader {
    /// Reads the footer of `file`.
    pub fn of(file: File) -> Result<Self> {
        Ok(Self(ParquetRecordBatchReaderBuilder::try_new(file)?))
    }

    /// Its columns.
    pub fn schema(&self) -> SchemaRef {
        self.0.schema().clone()
    }

    /// How many row groups it has.
    pub fn row_groups(&self) -> usize {
        self.0.metadata().num_row_groups()
    }

    /// The rows of one of those.
    pub fn batches(self, group: usize) -> Result<impl Iterator<Item = Result<RecordBatch>>> {
        let rows = BATCH_VALUES.div_ceil(self.0.schema().fields().len());
        Ok(self.0.with_row_groups(vec![group]).with_batch_size(rows).build()?.map(|batch| Ok(batch?)))
    }
}
