//! The rows that a grid gives: in which order, with which positions, and where a field stores their values.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use arrow_array::{Float64Array, Int64Array, UInt32Array};
use store::{Digest, FileMeta};
use table::{Batch, Cache, Column, ColumnType, Field, Pattern, Role};

use super::alignment::Alignment;
use super::grid::{Grid, North, Shape};
use crate::columns::{LATITUDE, LONGITUDE};
use crate::error::bad_input;
use crate::geo::{EMPTY_EXTENT, Mesh};
use crate::places::{Places, Points};
use crate::{Error, FileSummary, GridExtent, Result, Selection, grid_file};

/// The column with the index of a point in an unstructured grid.
pub(super) const CELL: &str = "cell";

/// The rows of a set of points. Grids that store those points in any order share it.
pub(super) struct Layout {
    /// The first grid with these points.
    pub grid: Arc<Grid>,
    /// The selected points. `None` for an unstructured grid whose positions are not known.
    places: Option<Arc<Places>>,
}

/// The stored points that make up some rows.
pub(super) struct StoredPoints {
    /// From the first of them to the last.
    pub range: Range<usize>,
    /// For each row, the index of its point in that range; `None` if the rows are the whole range, in order.
    pub order: Option<UInt32Array>,
}

impl Layout {
    pub fn of(grid: &Arc<Grid>, selection: &Selection) -> Result<Arc<Self>> {
        let places = match (&grid.shape, &selection.grid_file) {
            (&Shape::Unstructured { points, uuid }, Some(path)) => {
                let identity = Digest::of_json(&(grid.digest, path, FileMeta::at(path.as_ref()).ok()));
                Some(Places::select(identity, selection, || grid_file::mesh(path, points, uuid))?)
            }
            (Shape::Unstructured { .. }, None) if selection.limits_points() => {
                return Err(bad_input!("its grid is unstructured, so places can only be selected with --grid_file"));
            }
            (Shape::Unstructured { .. }, None) => None,
            _ => Some(Places::select(grid.digest, selection, || Ok(grid.mesh()?.expect("the grid is structured")))?),
        };
        Ok(Arc::new(Self { grid: grid.clone(), places }))
    }

    pub fn rows(&self) -> usize {
        self.places.as_ref().map_or(self.grid.points(), |places| places.rows())
    }

    /// The places, if the rows are means of the selected points. Then the only band is all of those points.
    pub fn with_means(&self) -> Option<&Arc<Places>> {
        self.places.as_ref().filter(|places| places.means.is_some())
    }

    /// The rows in even bands of at most about `max_rows`. Those of a lattice hold whole latitudes.
    pub fn bands(&self, max_rows: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        let (total, max_rows) = self.with_means().map_or((self.rows(), max_rows), |it| (it.count(), usize::MAX));
        let width = self.lattice_width().unwrap_or(1).max(1);
        let band_count = total.div_ceil(max_rows).max(1);
        let length = (total / width).div_ceil(band_count).max(1) * width;
        (0..total).step_by(length).map(move |start| start..total.min(start + length))
    }

    /// The number of rows at each latitude, if the rows are every latitude with every longitude.
    fn lattice_width(&self) -> Option<usize> {
        let places = self.places.as_ref()?;
        match (&places.mesh, &places.points) {
            (Mesh::Lattice { longitudes, .. }, Points::All) => Some(longitudes.len()),
            (_, Points::Box { columns, .. }) => Some(columns.len()),
            _ => None,
        }
    }

    /// The point of each of some rows.
    fn points(&self, rows: Range<usize>) -> Vec<u64> {
        match &self.places {
            Some(places) => places.point_numbers(rows),
            None => (rows.start as u64..rows.end as u64).collect(),
        }
    }

    /// The columns that [`add_columns`](Self::add_columns) gives.
    pub fn fields(&self) -> Vec<Field> {
        let mut fields = Vec::new();
        if self.grid.is_unstructured() && self.with_means().is_none() {
            let cell = Field::new(CELL, ColumnType::Int64, Role::Coordinate);
            fields.push(cell.described("Index in the unstructured grid", ""));
        }
        if let Some(places) = &self.places {
            fields.extend(places.fields());
        }
        fields
    }

    pub fn extent(&self) -> GridExtent {
        let extent = self.places.as_ref().map_or(EMPTY_EXTENT, |places| places.mesh.extent());
        let shape = match self.grid.size() {
            Some(size) => vec![size.rows, size.columns],
            None => vec![self.grid.points()],
        };
        GridExtent::new(self.grid.name, shape, extent)
    }

    /// Tells `summary` which sites the grid has, and why it may have no rows or no positions.
    pub fn report(&self, summary: &mut FileSummary) {
        match &self.places {
            Some(places) => places.report(summary),
            None => summary.add_note(
                "its grid is unstructured, so its rows have a cell and no position; --grid_file adds positions",
            ),
        }
    }

    /// Adds the columns that say where the rows of a band are.
    pub fn add_columns(self: &Arc<Self>, batch: &mut Batch, band: Range<usize>) {
        if let Some(places) = self.with_means() {
            return places.add_columns_of_means(batch);
        }

        // Batches of the same band of the same points share these columns.
        let identity = self.identity(&band).into();
        let layout = self.clone();
        let first_row = band.start;
        let points_of = move |rows: Range<usize>| layout.points(first_row + rows.start..first_row + rows.end);

        if self.grid.is_unstructured() {
            let points_of = points_of.clone();
            batch.share_by_rows(CELL.into(), identity, move |rows| {
                let cells = Int64Array::from_iter_values(points_of(rows).into_iter().map(|point| point as i64));
                Ok::<_, Error>(Column::each(cells))
            });
        }

        let Some(places) = &self.places else { return };
        places.add_shapes(batch, identity, points_of.clone());
        places.add_matches(batch, || points_of(0..band.len()));

        if let Some(width) = self.lattice_width() {
            add_lattice_positions(batch, places, band.start / width..band.end / width);
            return;
        }
        for key in [LATITUDE, LONGITUDE] {
            let places = places.clone();
            let points_of = points_of.clone();
            batch.share_by_rows(key.into(), identity, move |rows| {
                let positions = places.mesh.positions(&points_of(rows));
                Ok::<_, Error>(Column::each(positions.array(key == LATITUDE)))
            });
        }
    }

    /// Where north is at the rows of a band. It is cached, because every wind on these points needs the same.
    pub fn north(&self, band: Range<usize>) -> Result<Arc<Vec<North>>> {
        const CACHED_POINTS: usize = 8 << 20;
        static CACHE: LazyLock<Cache<Digest, Vec<North>>> = LazyLock::new(|| Cache::new(CACHED_POINTS, Vec::len));
        CACHE.get_or_make(self.identity(&band), || self.grid.north_at(&self.points(band)))
    }

    /// It is the same for the same band of the same points.
    pub fn identity(&self, band: &Range<usize>) -> Digest {
        Digest::of_json(&(self.places.as_ref().map_or(self.grid.digest, |places| places.identity), band))
    }

    pub fn sample_longitudes(&self, visit: &mut dyn FnMut(f64)) {
        if let Some(places) = &self.places {
            places.sample_longitudes(visit);
        }
    }

    /// A digest that is the same for grids which share rows, and that tells most others apart.
    pub fn row_key(&self) -> Digest {
        let Shape::Lattice { latitudes, longitudes } = &self.grid.shape else {
            let ends = self.places.as_ref().map(|it| [0, it.mesh.len() - 1].map(|point| it.mesh.position(point)));
            return Digest::of_json(&(self.grid.points(), ends));
        };
        let least = |degrees: &[f64]| degrees.iter().map(|it| ((it * 100.0).round() as i64).rem_euclid(36_000)).min();
        Digest::of_json(&(latitudes.len(), longitudes.len(), least(latitudes), least(longitudes)))
    }

    /// Where `grid`, which has this layout's points in some `alignment`, stores the rows of a band.
    pub fn stored_points(&self, grid: &Grid, alignment: &Alignment, band: Range<usize>) -> StoredPoints {
        let is_in_order = grid.is_stored_by_row() && alignment.is_identity();
        let only_run = self.places.as_ref().map_or(Some(0..self.grid.points()), |places| places.only_run());
        if is_in_order && let Some(run) = only_run {
            return StoredPoints { range: run.start + band.start..run.start + band.end, order: None };
        }

        let mut indices = self.points(band);
        if !is_in_order {
            to_stored_indices(&mut indices, grid, alignment);
        }

        let mut first = u64::MAX;
        let mut last = 0;
        for &index in &indices {
            first = first.min(index);
            last = last.max(index);
        }
        let order = UInt32Array::from_iter_values(indices.iter().map(|index| (index - first) as u32));
        StoredPoints { range: first as usize..last as usize + 1, order: Some(order) }
    }
}

/// Replaces each of a layout's points by the index at which `grid` stores it.
fn to_stored_indices(points: &mut [u64], grid: &Grid, alignment: &Alignment) {
    if let Some(order) = grid.nested_order {
        for point in points {
            *point = order.stored_index(*point);
        }
    } else if let Some(size) = grid.size() {
        for point in points {
            let row = alignment.row(*point as usize / size.columns);
            let column = alignment.column(*point as usize % size.columns);
            *point = grid.stored_index(row, column, size) as u64;
        }
    }
}

/// Adds the positions of some of the selected latitudes of a lattice, as patterns.
fn add_lattice_positions(batch: &mut Batch, places: &Places, selected_latitudes: Range<usize>) {
    let Mesh::Lattice { latitudes, longitudes } = &places.mesh else { return };
    let latitudes: Vec<f64> = match &places.points {
        Points::Box { rows, .. } => rows[selected_latitudes].iter().map(|&row| latitudes[row]).collect(),
        _ => latitudes[selected_latitudes].to_vec(),
    };
    let longitudes: Vec<f64> = match &places.points {
        Points::Box { columns, .. } => columns.iter().map(|&column| longitudes[column]).collect(),
        _ => longitudes.to_vec(),
    };

    let latitudes = Pattern { values: Arc::new(Float64Array::from(latitudes)), repeat: longitudes.len() };
    batch.push(LATITUDE.into(), Column::Pattern(latitudes));
    batch.push(LONGITUDE.into(), Column::each(Float64Array::from(longitudes)));
}
