//! Latitudes and longitudes that a file does not store, and that are computed from its reference system.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::ArrayRef;
use serde::Serialize;
use store::Digest;
use table::ColumnType;

use super::dataset::Dataset;
use super::variable::{Dimension, Variable, VariableData};
use crate::Result;
use crate::boxes::flat_indices;
use crate::columns::{LATITUDE, LONGITUDE};
use crate::geo::{ProjectedGrid, Projection, Rotation};

/// A coordinate reference system, which turns `x` and `y` into a position.
#[derive(Debug)]
pub(crate) enum Crs {
    /// A PROJ string.
    Proj(String),
    RotatedPole {
        rotation: Rotation,
        /// The rotated longitude of the true north pole.
        north_pole_grid_longitude: f64,
    },
}

/// The `x` and `y` of each column and row of a grid.
#[derive(Serialize)]
pub(crate) enum GridCoordinates {
    Axes { x: Vec<f64>, y: Vec<f64> },
    Affine(Affine),
}

/// The `x` and `y` of the first point, and how they grow with each column and row.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct Affine {
    pub x: f64,
    pub x_per_column: f64,
    pub x_per_row: f64,
    pub y: f64,
    pub y_per_column: f64,
    pub y_per_row: f64,
}

impl Affine {
    /// A grid whose rows run along `x` and whose columns run along `y`.
    pub fn unrotated(x: f64, x_per_column: f64, y: f64, y_per_row: f64) -> Self {
        Self { x, x_per_column, x_per_row: 0.0, y, y_per_column: 0.0, y_per_row }
    }
}

impl GridCoordinates {
    fn xy(&self, row: usize, column: usize) -> (f64, f64) {
        match self {
            Self::Axes { x, y } => (x[column], y[row]),
            Self::Affine(affine) => (
                affine.x + affine.x_per_column * column as f64 + affine.x_per_row * row as f64,
                affine.y + affine.y_per_column * column as f64 + affine.y_per_row * row as f64,
            ),
        }
    }
}

/// A latitude and a longitude of the root group, along the `dimensions` of rows and of columns.
///
/// Their values are computed when they are read.
pub(crate) fn position_variables(
    crs: Crs,
    coordinates: GridCoordinates,
    dimensions: &[Dimension; 2],
) -> Result<[Variable; 2]> {
    let grid = Arc::new(projected_grid(crs, coordinates, [dimensions[0].size, dimensions[1].size])?);
    Ok([LATITUDE, LONGITUDE].map(|name| {
        let data = ComputedPositions { grid: grid.clone(), is_latitude: name == LATITUDE };
        Variable::new(name, dimensions, ColumnType::Float64, Arc::new(data))
    }))
}

/// Rounds the positions of a dataset that are computed, unless their grid is fine.
pub(super) fn round(dataset: &mut Dataset) {
    for variable in &mut dataset.variables {
        if let Some(grid) = variable.data.projected_grid() {
            let data = ComputedPositions { grid: grid.with_rounding(true), is_latitude: variable.name == LATITUDE };
            Arc::make_mut(variable).data = Arc::new(data);
        }
    }
}

fn projected_grid(crs: Crs, coordinates: GridCoordinates, shape: [usize; 2]) -> Result<ProjectedGrid> {
    let identity = Digest::of_json(&(format!("{crs:?}"), &coordinates));
    Ok(match crs {
        Crs::Proj(definition) => {
            let projection = Projection::new(&definition)?;
            ProjectedGrid::new(identity, shape, move |row, column| {
                let (x, y) = coordinates.xy(row, column);
                projection.position(x, y)
            })
        }
        Crs::RotatedPole { rotation, north_pole_grid_longitude } => {
            ProjectedGrid::new(identity, shape, move |row, column| {
                let (x, y) = coordinates.xy(row, column);
                rotation.position((y, x - north_pole_grid_longitude))
            })
        }
    })
}

struct ComputedPositions {
    grid: Arc<ProjectedGrid>,
    is_latitude: bool,
}

impl VariableData for ComputedPositions {
    fn read(&self, ranges: &[Range<usize>]) -> Result<ArrayRef> {
        let points = flat_indices(ranges, &[self.grid.rows, self.grid.columns]);
        Ok(Arc::new(self.grid.positions(&points).array(self.is_latitude)))
    }

    fn projected_grid(&self) -> Option<&Arc<ProjectedGrid>> {
        Some(&self.grid)
    }
}
