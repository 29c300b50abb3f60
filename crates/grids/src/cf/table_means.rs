//! The rows of a table whose grid is reduced to means: one for each site or region in each layer.
//!
//! A *layer* is one index along each dimension that the grid does not span, such as one time and level. The grid is
//! read in *tiles* that follow the file's chunks, and only those tiles are read in which some point has a weight.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::UInt32Array;
use store::Digest;
use table::{Cache, Column, Field, Pattern};

use super::blocks::{Block, Blocks};
use super::cf_table::{CfColumn, CfTable};
use super::condition::Condition;
use super::splits::read_block;
use super::table_grid::TableGrid;
use crate::Result;
use crate::boxes::{Ranges, along_axes, broadcast, lengths, volume};
use crate::columns::{LATITUDE, LONGITUDE};
use crate::error::bad_input;
use crate::means::{Averaging, Sums, Weights};
use crate::places::Places;

/// A tile grows until it has this many values in one chunk's layers.
const LEAST_TILE_VALUES: usize = 1 << 17;
/// A block has so few layers that a tile of it has no more than this many values.
const MOST_TILE_VALUES: usize = 6 << 20;
/// A block also has so few layers that its batch has no more than this many rows.
const MOST_ROWS: usize = 2 << 20;
/// Where the chunks allow, a block reads no more than this many values of a variable, so that all threads have work.
const USUAL_VALUES: usize = 4 << 20;
/// The cache keeps the tiles of grids that have up to this many weights together.
const CACHED_WEIGHTS: usize = 16 << 20;

pub(super) struct TableMeans {
    pub places: Arc<Places>,
    /// The dimensions of the table that the grid spans.
    grid_axes: Vec<usize>,
    /// The shape of a chunk of the table's largest variable.
    chunk_shape: Vec<usize>,
    tiles: Arc<Vec<Tile>>,
}

struct Tile {
    /// The least box of the grid that holds its points with a weight.
    ranges: Ranges,
    /// The weights of those points, which are numbered within that box.
    weights: Weights,
}

impl TableMeans {
    /// `None` unless the places of the grid have means.
    pub fn of(table: &CfTable, grid: &TableGrid) -> Result<Option<Arc<Self>>> {
        static CACHE: Cache<(Digest, Vec<usize>), Vec<Tile>> =
            Cache::new(CACHED_WEIGHTS, |tiles| tiles.iter().map(|tile| tile.weights.len()).sum());
        let Some(means) = &grid.places.means else { return Ok(None) };
        if table.time_axes().iter().any(|axis| grid.axes.contains(axis)) {
            return Err(bad_input!("its times vary from place to place, so its places cannot be averaged"));
        }

        let chunk_shape = table.chunk_shape();
        let tile_shape = tile_shape(&chunk_shape, grid);
        let cut = || Ok::<_, Infallible>(cut_into_tiles(&means.weights, &grid.shape, &tile_shape));
        let Ok(tiles) = CACHE.get_or_make((grid.places.identity, tile_shape.clone()), cut);
        Ok(Some(Arc::new(Self { places: grid.places.clone(), grid_axes: grid.axes.clone(), chunk_shape, tiles })))
    }

    pub fn spans_any_of(&self, axes: &[usize]) -> bool {
        axes.iter().any(|axis| self.grid_axes.contains(axis))
    }

    /// What becomes of a column. Coordinates along the grid have no means, and give `None`.
    pub fn field_of(&self, column: &CfColumn) -> Option<Field> {
        let is_position = [LATITUDE, LONGITUDE].contains(&&*column.field.key);
        if !is_position && !self.spans_any_of(&column.axes) {
            return Some(column.field.clone());
        }
        let kind = averaging_of(column).result_type(column.field.kind);
        (!column.is_coordinate()).then(|| Field { kind, ..column.field.clone() })
    }

    /// The layers that meet the `conditions`, in blocks that have one index along each dimension of the grid.
    pub fn blocks(&self, table_shape: &[usize], conditions: Vec<Condition>) -> Result<Blocks> {
        if conditions.iter().any(|condition| self.spans_any_of(&condition.axes)) {
            return Err(bad_input!("its levels vary from place to place, so they cannot be selected and averaged"));
        }
        let mut shape = table_shape.to_vec();
        let mut chunk_shape = self.chunk_shape.clone();
        for &axis in &self.grid_axes {
            shape[axis] = 1;
            chunk_shape[axis] = 1;
        }

        let most_layers = (MOST_TILE_VALUES / self.largest_tile()).min(MOST_ROWS / self.places.rows().max(1)).max(1);
        for (length, &whole) in chunk_shape.iter_mut().zip(&shape) {
            *length = whole.min(*length).max(1);
        }
        for axis in 0..shape.len() {
            let parts = chunk_shape.iter().product::<usize>().div_ceil(most_layers);
            chunk_shape[axis] = chunk_shape[axis].div_ceil(parts);
        }

        let usual_layers = (USUAL_VALUES / self.points_read()).clamp(1, most_layers);
        let mut blocks = Blocks::new(&shape, conditions, usual_layers, || chunk_shape);
        if blocks.count() > 0 {
            // A fingerprint of the blocks must cover the whole grid.
            self.grid_axes.iter().for_each(|&axis| blocks.spans[axis][0].end = table_shape[axis]);
        }
        Ok(blocks)
    }

    /// The number of points that are read for one layer.
    pub fn points_read(&self) -> usize {
        self.tiles.iter().map(|tile| volume(&tile.ranges)).sum::<usize>().max(1)
    }

    /// How many of those are read at once, at most.
    pub fn largest_tile(&self) -> usize {
        self.tiles.iter().map(|tile| volume(&tile.ranges)).max().unwrap_or(1)
    }

    /// The means of a column in each layer of a block. One that is the same at all points is only repeated.
    pub fn read(&self, column: &CfColumn, block: &Block) -> Result<Column> {
        if !self.spans_any_of(&column.axes) {
            let values = read_block(column, block)?.expand(block.rows())?;
            return Ok(Column::Pattern(Pattern { values, repeat: self.places.rows() }));
        }
        let reader = column.reader.as_ref().expect("a variable has values");
        let means = self.places.means.as_ref().expect("the places have them");
        let rows = self.places.rows();
        let layer_axes: Vec<_> = column.axes.iter().copied().filter(|axis| !self.grid_axes.contains(axis)).collect();
        let layers = volume(&block.along(&layer_axes));

        // The values are put in an order in which the grid comes last.
        let ordered_axes = [&layer_axes[..], &self.grid_axes].concat();
        let position_of = |axis: &usize| ordered_axes.iter().position(|other| other == axis).expect("all are there");
        let own_positions: Vec<_> = column.axes.iter().map(position_of).collect();

        let mut sums = Sums::new(averaging_of(column), means.purpose, layers * rows);
        for tile in self.tiles.iter() {
            let ranges = self.within(&block.ranges, tile);
            let enclosing = self.within(&block.enclosing, tile);
            let values = reader.read(&along_axes(&ranges, &column.axes), &along_axes(&enclosing, &column.axes))?;
            let values = broadcast(values, &own_positions, &lengths(&along_axes(&ranges, &ordered_axes)))?;
            let points = volume(&tile.ranges);
            for layer in 0..layers {
                sums.add(&tile.weights, &values.slice(layer * points, points)?, points, layer * rows)?;
            }
        }

        let axes = [&layer_axes[..], &[block.ranges.len()]].concat();
        let values = broadcast(sums.finish(column.field.kind)?, &axes, &[block.lengths(), vec![rows]].concat())?;
        let Some(selected) = &block.selected else { return Ok(values) };
        let rows_of = |&layer: &u32| layer * rows as u32..(layer + 1) * rows as u32;
        Ok(values
            .take(&UInt32Array::from_iter_values(selected.values().iter().flat_map(rows_of).collect::<Vec<_>>()))?)
    }

    /// The boxes of the table that the means of a block need.
    pub fn boxes_of(&self, block: &Block) -> impl Iterator<Item = Ranges> {
        self.tiles.iter().map(|tile| self.within(&block.ranges, tile))
    }

    /// A box of layers, with the ranges of a tile along the grid.
    fn within(&self, layers: &[Range<usize>], tile: &Tile) -> Ranges {
        let mut ranges = layers.to_vec();
        self.grid_axes.iter().zip(&tile.ranges).for_each(|(&axis, range)| ranges[axis] = range.clone());
        ranges
    }
}

pub(super) fn averaging_of(column: &CfColumn) -> Averaging {
    let Some(variable) = column.variable() else { return Averaging::Category };
    let attributes = &variable.attributes;
    // A variable with a scale factor is a measurement, whose flags only name a few special values.
    let has_flags = ["flag_values", "flag_masks", "flag_meanings"].iter().any(|name| attributes.get(name).is_some());
    if has_flags && attributes.get("scale_factor").is_none() {
        return Averaging::Category;
    }
    let names = format!("{} {}", attributes.text("long_name"), attributes.text("standard_name"));
    Averaging::of(&Field { description: Some(names), ..column.field.clone() })
}

/// The length of a tile along each dimension of the grid, in whole chunks.
fn tile_shape(chunk_shape: &[usize], grid: &TableGrid) -> Vec<usize> {
    let mut shape = along_axes(chunk_shape, &grid.axes);
    let mut values = chunk_shape.iter().product::<usize>().max(1);
    let mut innermost_first: Vec<_> = (0..shape.len()).collect();
    innermost_first.sort_by_key(|&index| std::cmp::Reverse(grid.axes[index]));
    for index in innermost_first {
        shape[index] = shape[index].max(1);
        let chunks = LEAST_TILE_VALUES.div_ceil(values).min(grid.shape[index].div_ceil(shape[index])).max(1);
        shape[index] *= chunks;
        values *= chunks;
    }
    shape
}

fn cut_into_tiles(weights: &Weights, grid_shape: &[usize], tile_shape: &[usize]) -> Vec<Tile> {
    // A grid has up to two dimensions, and one with fewer is a single row.
    let as_pair = |lengths: &[usize]| match *lengths {
        [rows, columns] => [rows, columns],
        _ => [1, lengths.first().copied().unwrap_or(1)],
    };
    let [_, width] = as_pair(grid_shape);
    let [tile_height, tile_width] = as_pair(tile_shape);

    let mut by_tile = BTreeMap::<_, Vec<_>>::new();
    weights.for_each(|row, point, weight| {
        let indices = [point / width, point % width];
        by_tile.entry([indices[0] / tile_height, indices[1] / tile_width]).or_default().push((row, indices, weight));
    });

    let tile_of = |entries: Vec<(usize, [usize; 2], f32)>| {
        let [rows, columns] = [0, 1].map(|axis| {
            let indices = || entries.iter().map(|(_, indices, _)| indices[axis]);
            indices().min().unwrap_or(0)..indices().max().unwrap_or(0) + 1
        });
        let mut weights = Weights::default();
        for (row, [down, across], weight) in entries {
            weights.push(row, (down - rows.start) * columns.len() + across - columns.start, weight);
        }
        Tile { ranges: [rows, columns][2 - grid_shape.len()..].to_vec(), weights }
    };
    by_tile.into_values().map(tile_of).collect()
}
