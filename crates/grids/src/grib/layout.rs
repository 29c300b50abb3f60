//! Which points of a grid become rows, and in which order.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{Float64Array, UInt32Array};
use table::{Column, Pattern};

use super::field::Field;
use super::grid::Grid;
use crate::Area;

/// A larger grid is cut into bands of at most this many rows.
const BAND_ROWS: usize = 1 << 21;

/// The rows of a set of points, latitude by latitude. Grids that store those points in any order share it.
pub(super) struct Layout {
    /// The first grid with these points.
    pub grid: Arc<Grid>,
    /// The columns of that grid that are in the area.
    columns: Vec<usize>,
    pub bands: Vec<Band>,
}

pub(super) struct Band {
    /// The rows of the grid that the band has.
    grid_rows: Vec<usize>,
    pub rows: usize,
    pub latitude: Column,
    pub longitude: Column,
}

/// The stored points that make up a band.
pub(super) struct Picks {
    pub stored: Range<usize>,
    /// For each row, which of those it has; `None` if that is all of them, in order.
    pub order: Option<UInt32Array>,
}

impl Layout {
    pub fn new(grid: Arc<Grid>, area: Option<Area>) -> Self {
        let inside = |axis: &[f64], has: fn(&Area, f64) -> bool| -> Vec<usize> {
            (0..axis.len()).filter(|&i| area.is_none_or(|area| has(&area, axis[i]))).collect()
        };
        let pattern = |axis: &[f64], places: &[usize], repeat| {
            let values = Arc::new(Float64Array::from_iter_values(places.iter().map(|&i| axis[i])));
            Column::Pattern(Pattern { values, repeat })
        };
        let columns = inside(&grid.longitudes, Area::has_longitude);
        let rows = if columns.is_empty() { Vec::new() } else { inside(&grid.latitudes, Area::has_latitude) };
        let longitude = pattern(&grid.longitudes, &columns, 1);
        let band_count = (rows.len() * columns.len()).div_ceil(BAND_ROWS).max(1);
        let bands = rows.chunks(rows.len().div_ceil(band_count).max(1)).map(|rows| Band {
            grid_rows: rows.to_vec(),
            rows: rows.len() * columns.len(),
            latitude: pattern(&grid.latitudes, rows, columns.len()),
            longitude: longitude.clone(),
        });
        Self { bands: bands.collect(), columns, grid }
    }

    /// Where `grid` stores the rows of each band, if it has the same points.
    pub fn picks_in(&self, grid: &Grid) -> Option<Vec<Arc<Picks>>> {
        let rows = matching(&self.grid.latitudes, &grid.latitudes)?;
        let columns = matching(&self.grid.longitudes, &grid.longitudes)?;
        let whole_rows = grid.is_stored_by_row() && self.columns.iter().map(|&i| columns[i]).eq(0..columns.len());
        let picks = |band: &Band| {
            let rows: Vec<usize> = band.grid_rows.iter().map(|&row| rows[row]).collect();
            if whole_rows && rows.is_sorted() {
                let start = grid.place(rows[0], 0);
                return Picks { stored: start..start + band.rows, order: None };
            }
            let places = rows.iter().flat_map(|&row| self.columns.iter().map(move |&column| (row, column)));
            let places: Vec<u32> = places.map(|(row, column)| grid.place(row, columns[column]) as u32).collect();
            let (first, last) = places.iter().fold((u32::MAX, 0), |(first, last), &it| (first.min(it), last.max(it)));
            let order = Some(UInt32Array::from_iter_values(places.iter().map(|place| place - first)));
            Picks { stored: first as usize..last as usize + 1, order }
        };
        Some(self.bands.iter().map(|band| Arc::new(picks(band))).collect())
    }
}

/// For each position of `ours`, its place in `theirs`, if both have the same positions.
fn matching(ours: &[f64], theirs: &[f64]) -> Option<Vec<usize>> {
    if ours == theirs {
        return Some((0..ours.len()).collect());
    }
    // Edition 1 rounds to thousandths of a degree.
    const TOLERANCE: f64 = 6e-4;
    let sorted = |axis: &[f64]| {
        let mut sorted: Vec<_> = axis.iter().map(|degrees| (degrees + TOLERANCE).rem_euclid(360.0)).zip(0..).collect();
        sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
        sorted
    };
    if ours.len() != theirs.len() {
        return None;
    }
    let mut places = vec![0; ours.len()];
    for ((our_degrees, our_place), (their_degrees, their_place)) in sorted(ours).into_iter().zip(sorted(theirs)) {
        places[our_place] = ((our_degrees - their_degrees).abs() < TOLERANCE).then_some(their_place)?;
    }
    Some(places)
}

/// The grids of a file, by the layout of their points.
#[derive(Default)]
pub(super) struct Grids {
    layouts: Vec<Layout>,
    /// Each distinct grid, with its layout and its picks for each band.
    distinct: Vec<(Arc<Grid>, usize, Vec<Arc<Picks>>)>,
    /// The place in `distinct` of the grid at each address.
    by_address: foldhash::HashMap<usize, usize>,
}

impl Grids {
    /// The layout of the field's grid, unless that is not supported.
    pub fn add(&mut self, field: &Field, area: Option<Area>) -> Option<usize> {
        let grid = field.grid.as_ref().ok()?;
        let place = *self.by_address.entry(Arc::as_ptr(grid).addr()).or_insert_with(|| {
            self.distinct.iter().position(|(known, ..)| known == grid).unwrap_or_else(|| {
                let shared = self.layouts.iter().enumerate().find_map(|(index, it)| Some((index, it.picks_in(grid)?)));
                let (layout, picks) = shared.unwrap_or_else(|| {
                    let layout = self.layouts.push_mut(Layout::new(grid.clone(), area));
                    let picks = layout.picks_in(grid).expect("a grid has its own points");
                    (self.layouts.len() - 1, picks)
                });
                self.distinct.push((grid.clone(), layout, picks));
                self.distinct.len() - 1
            })
        });
        Some(self.distinct[place].1)
    }

    pub fn of(&self, field: &Field) -> (&Layout, &[Arc<Picks>]) {
        let grid = field.grid.as_ref().expect("unsupported fields were refused");
        let (_, layout, picks) = &self.distinct[self.by_address[&Arc::as_ptr(grid).addr()]];
        (&self.layouts[*layout], picks)
    }
}
