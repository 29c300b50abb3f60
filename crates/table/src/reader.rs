//! Reads a Parquet file back, as Arrow record batches.

use std::fs::File;
use std::ops::RangeInclusive;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};

use crate::{Result, Value};

/// A batch has about this many values.
const BATCH_VALUES: usize = 1 << 17;

/// A file whose footer has been read.
pub struct Reader {
    file: File,
    footer: ArrowReaderMetadata,
}

impl Reader {
    /// Reads the footer of `file`.
    pub fn of(file: File) -> Result<Self> {
        Ok(Self { footer: ArrowReaderMetadata::load(&file, Default::default())?, file })
    }

    /// Its columns.
    pub fn schema(&self) -> SchemaRef {
        self.footer.schema().clone()
    }

    /// How many row groups it has.
    pub fn row_groups(&self) -> usize {
        self.footer.metadata().num_row_groups()
    }

    /// The least and the greatest value of a column in one of those. `None` if it has no values, or no such column.
    pub fn range(&self, group: usize, column: &str) -> Option<RangeInclusive<Value>> {
        let statistics =
            StatisticsConverter::try_new(column, self.footer.schema(), self.footer.parquet_schema()).ok()?;
        let group = [self.footer.metadata().row_group(group)];
        let (least, most) = (statistics.row_group_mins(group).ok()?, statistics.row_group_maxes(group).ok()?);
        Some(Value::at(&least, 0)?..=Value::at(&most, 0)?)
    }

    /// The rows of a row group.
    pub fn batches(&self, group: usize) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<>> {
        let rows = BATCH_VALUES.div_ceil(self.footer.schema().fields().len());
        Ok(self.builder(group)?.with_batch_size(rows).build()?.map(|batch| Ok(batch?)))
    }

    /// Those of these columns that it has, of a row group, in batches of up to so many rows.
    pub fn columns(
        &self,
        group: usize,
        names: &[&str],
        rows: usize,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<>> {
        let places = names.iter().filter_map(|name| self.footer.schema().index_of(name).ok());
        let builder = self.builder(group)?.with_projection(ProjectionMask::roots(self.footer.parquet_schema(), places));
        let rows = rows.min(self.footer.metadata().row_group(group).num_rows() as usize);
        Ok(builder.with_batch_size(rows).build()?.map(|batch| Ok(batch?)))
    }

    fn builder(&self, group: usize) -> Result<ParquetRecordBatchReaderBuilder<File>> {
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(self.file.try_clone()?, self.footer.clone());
        Ok(builder.with_row_groups(vec![group]))
    }
}
