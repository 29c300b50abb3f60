//! The splits of a scan: one for each block of each table that has rows.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::Int64Array;
use store::Digest;
use table::{Batch, Column, Pattern};

use super::attributes::Attributes;
use super::blocks::{Block, Blocks};
use super::cf_table::{CfColumn, CfTable};
use super::table_grid::TableGrid;
use super::table_means::TableMeans;
use super::{cubes, describe, fingerprint};
use crate::archive::Member;
use crate::boxes::{along_axes, broadcast};
use crate::error::catch_panic;
use crate::periods::Cubes;
use crate::summary::{FingerprintKind, Splits};
use crate::{Contents, Result, Selection, labels};

/// The coordinates of a larger block are read only when they are encoded, like its variables.
const MOST_EAGER_ROWS: usize = 1 << 19;

pub(crate) struct CfSplits {
    tables: Vec<TableSplits>,
    /// Those of each dataset.
    global_attributes: Arc<[Attributes]>,
}

#[derive(Clone)]
pub(super) struct TableSplits {
    pub table: CfTable,
    pub blocks: Blocks,
    pub grid: Option<Arc<TableGrid>>,
    /// If there are means, the blocks are of layers.
    pub means: Option<Arc<TableMeans>>,
    /// The indices of its splits, one for each block.
    indices: Range<usize>,
}

impl CfSplits {
    pub(super) fn new(global_attributes: Arc<[Attributes]>) -> Self {
        Self { tables: Vec::new(), global_attributes }
    }

    pub(super) fn push(
        &mut self,
        table: CfTable,
        blocks: Blocks,
        grid: Option<Arc<TableGrid>>,
        means: Option<Arc<TableMeans>>,
    ) {
        let first = self.split_count();
        let indices = first..first + blocks.count();
        self.tables.push(TableSplits { table, blocks, grid, means, indices });
    }

    /// The table that has the split at `index`.
    fn table_of(&self, index: usize) -> &TableSplits {
        &self.tables[self.tables.partition_point(|table| table.indices.end <= index)]
    }
}

impl TableSplits {
    /// The block of the split at `index`.
    fn block(&self, index: usize) -> Block {
        self.blocks.block(index - self.indices.start)
    }

    pub fn batch(&self, block: Block) -> Result<Batch> {
        let block = Arc::new(block);
        let mut batch = Batch::new(block.rows());
        if block.rows() == 0 {
            return Ok(batch);
        }

        if let Some(means) = &self.means {
            return batch_of_means(&self.table, means, &block);
        }
        if let Some(grid) = &self.grid {
            grid.add_columns(&mut batch, &block);
        }
        labels::add_to_batch(&self.table.labels, &mut batch);
        for column in self.table.columns() {
            add_column(&mut batch, column, &block)?;
        }
        Ok(batch)
    }

    /// Starts to fetch what a block needs of a column, and returns about how many bytes that is.
    pub fn prefetch_column(&self, column: &CfColumn, block: &Block) -> u64 {
        let Some(reader) = &column.reader else { return 0 };
        let prefetch = |ranges: &[Range<usize>]| reader.prefetch(&along_axes(ranges, &column.axes));
        match &self.means {
            Some(means) if means.field_of(column).is_none() => 0,
            Some(means) => means.boxes_of(block).map(|ranges| prefetch(&ranges)).fold(0, u64::saturating_add),
            None => prefetch(&block.ranges),
        }
    }
}

impl Splits for CfSplits {
    fn split_count(&self) -> usize {
        self.tables.last().map_or(0, |last| last.indices.end)
    }

    fn read(&self, index: usize) -> Result<Batch> {
        let splits = self.table_of(index);
        splits.batch(splits.block(index))
    }

    fn prefetch(&self, index: usize) -> u64 {
        let splits = self.table_of(index);
        let block = splits.block(index);
        if block.rows() == 0 {
            return 0;
        }
        splits.table.columns().map(|column| splits.prefetch_column(column, &block)).fold(0, u64::saturating_add)
    }

    fn add_cubes(self: Arc<Self>, selection: &Selection, cubes: &mut Cubes) -> Result<()> {
        self.tables.iter().try_for_each(|splits| cubes::add(splits, selection, cubes))
    }

    fn describe(&self, contents: &mut Contents) -> Result<()> {
        for splits in &self.tables {
            describe::describe(&splits.table, contents)?;
        }
        for attributes in self.global_attributes.iter() {
            for (name, _) in &attributes.0 {
                contents.add_attribute(name, attributes.spelled(name).unwrap_or_default());
            }
        }
        Ok(())
    }

    fn sample_longitudes(&self, visit: &mut dyn FnMut(f64)) -> Result<()> {
        for splits in &self.tables {
            match &splits.means {
                Some(means) => means.places.sample_longitudes(visit),
                None => describe::sample_longitudes(&splits.table, visit)?,
            }
        }
        Ok(())
    }

    fn fingerprint(&self, until: Option<i64>, kind: FingerprintKind) -> Result<Digest> {
        self.tables.iter().map(|splits| fingerprint::of_table(&splits.table, &splits.blocks, until, kind)).sum()
    }
}

fn batch_of_means(table: &CfTable, means: &Arc<TableMeans>, block: &Arc<Block>) -> Result<Batch> {
    let mut batch = Batch::new(block.rows() * means.places.rows());
    means.places.add_columns_of_means(&mut batch);
    labels::add_to_batch(&table.labels, &mut batch);
    for column in table.columns().filter(|column| means.field_of(column).is_some()) {
        let column = column.clone();
        let means = means.clone();
        let block = block.clone();
        batch.defer(column.field.key.clone(), move || {
            catch_panic(|| means.read(&column, &block)).map_err(|error| Member::name_in_error(&column.member, error))
        });
    }
    Ok(batch)
}

/// Small coordinates are read at once. Computed positions are shared with other batches, and the rest is deferred.
fn add_column(batch: &mut Batch, column: &CfColumn, block: &Arc<Block>) -> Result<()> {
    let read = {
        let column = column.clone();
        let block = block.clone();
        move || {
            catch_panic(|| read_block(&column, &block)).map_err(|error| Member::name_in_error(&column.member, error))
        }
    };

    let key = column.field.key.clone();
    if let Some(grid) = column.projected_grid() {
        batch.share(key, block.identity(grid.identity, &column.axes), read);
    } else if column.is_coordinate() && block.rows() <= MOST_EAGER_ROWS {
        batch.push(key, read()?);
    } else {
        batch.defer(key, read);
    }
    Ok(())
}

/// The value of a column in each row of a block.
pub(super) fn read_block(column: &CfColumn, block: &Block) -> Result<Column> {
    let values = read_own_axes(column, block)?;
    let values = match broadcast(values, &column.axes, &block.lengths())? {
        // The writer remembers patterns, and the next block or file probably has the same coordinates.
        Column::Plain(values) if column.is_coordinate() => Column::Pattern(Pattern { values, repeat: 1 }),
        other => other,
    };
    match &block.selected {
        Some(points) => Ok(values.take(points)?),
        None => Ok(values),
    }
}

/// The values of a column in a block, along only those axes that the column has.
fn read_own_axes(column: &CfColumn, block: &Block) -> Result<Column> {
    let ranges = block.along(&column.axes);
    let Some(reader) = &column.reader else {
        let indices = Int64Array::from_iter_values(ranges[0].start as i64..ranges[0].end as i64);
        return Ok(Column::Plain(Arc::new(indices)));
    };

    let enclosing = along_axes(&block.enclosing, &column.axes);
    let is_repeated = column.axes.len() < block.ranges.len();
    if column.is_coordinate() && is_repeated && column.projected_grid().is_none() {
        reader.read_cached(&ranges, &enclosing)
    } else {
        reader.read(&ranges, &enclosing)
    }
}
