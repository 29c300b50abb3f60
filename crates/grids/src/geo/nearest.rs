//! The point of a grid that is nearest to each site.

use std::sync::Arc;

use arrow_array::{Float64Array, StringArray};
use table::Column;

use super::cells::Cells;
use super::mesh::Mesh;
use super::tree::Tree;
use super::{Area, Site, wrapped};
use crate::columns::{SITE_DISTANCE, SITE_NAME};

/// The Earth's mean radius.
const RADIUS_KM: f64 = 6371.0088;

#[derive(Clone, Debug)]
pub(crate) struct Match {
    pub site: Arc<str>,
    pub point: u32,
    pub distance_km: f64,
}

pub(crate) struct Matches {
    /// Sorted by point. Sites that share a point keep their order.
    pub inside: Vec<Match>,
    /// The sites that lie in no cell of the grid.
    pub outside: Vec<Arc<str>>,
}

impl Matches {
    /// Sites whose point is outside the `area` are left out.
    pub fn find(mesh: &Mesh, sites: &[Site], area: Option<Area>) -> Self {
        let (mut matches, index) = (Self { inside: Vec::new(), outside: Vec::new() }, Index::new(mesh));
        for site in sites {
            let at = (site.latitude, site.longitude);
            match index.nearest(at, None).filter(|&(point, angle)| index.covers(point, at, angle)) {
                Some((point, _)) if area.is_some_and(|area| !area.has(mesh.position(point))) => {}
                Some((point, angle)) => {
                    matches.inside.push(Match {
                        site: site.name.clone(),
                        point: point as u32,
                        distance_km: angle * RADIUS_KM,
                    });
                }
                None => matches.outside.push(site.name.clone()),
            }
        }
        matches.inside.sort_by_key(|found| found.point);
        matches
    }

    /// The name and distance columns for rows with these matches.
    pub fn columns<'a>(rows: impl Iterator<Item = &'a Match> + Clone) -> [(&'static str, Column); 2] {
        let names = StringArray::from_iter_values(rows.clone().map(|found| &found.site));
        let distances = Float64Array::from_iter_values(rows.map(|found| found.distance_km));
        [(SITE_NAME, Column::each(names)), (SITE_DISTANCE, Column::each(distances))]
    }
}

struct Index<'a> {
    mesh: &'a Mesh,
    /// A lattice needs none.
    tree: Option<Tree>,
}

impl<'a> Index<'a> {
    fn new(mesh: &'a Mesh) -> Self {
        Self { mesh, tree: (!matches!(mesh, Mesh::Lattice { .. })).then(|| Tree::new(mesh)) }
    }

    /// The nearest point other than `except`, and the angle to it. Of equals, it is the first.
    fn nearest(&self, at: (f64, f64), except: Option<usize>) -> Option<(usize, f64)> {
        let mut best = (f64::INFINITY, 0);
        let mut offer = |point: usize| {
            let candidate = (angle_between(at, self.mesh.position(point)), point);
            if candidate < best && Some(point) != except {
                best = candidate;
            }
            best.0
        };
        if let Mesh::Lattice { latitudes, longitudes } = self.mesh {
            // The nearest point is in the nearest column, and no further north or south than any other is away.
            let column = least(longitudes.iter().map(|longitude| wrapped(longitude - at.1).abs()))?;
            let gaps = latitudes.iter().map(|latitude| (latitude - at.0).abs());
            let mut reach = offer(least(gaps.clone())? * longitudes.len() + column);
            for (row, gap) in gaps.enumerate() {
                if gap.to_radians() <= reach * (1.0 + 1e-9) {
                    reach = offer(row * longitudes.len() + column);
                }
            }
        } else {
            self.tree.as_ref()?.search(at, offer);
        }
        best.0.is_finite().then_some((best.1, best.0))
    }

    /// Whether a position that is nearest to `point`, at this `angle`, is on the grid at all.
    fn covers(&self, point: usize, at: (f64, f64), angle: f64) -> bool {
        // About a metre, for a file of one point.
        const SAME_PLACE: f64 = 2e-7;
        let neighbours: Vec<usize> = match *self.mesh {
            Mesh::Lattice { ref longitudes, .. } => around(point, longitudes.len(), self.mesh.len()),
            Mesh::Curved(width, _) => around(point, width, self.mesh.len()),
            _ => Vec::new(),
        };
        let points: Vec<u32> = neighbours.iter().map(|&point| point as u32).collect();
        let cells = Cells::of(self.mesh, &points);
        if !neighbours.is_empty() && cells.get(point).is_some() {
            return neighbours.iter().any(|&point| cells.get(point).is_some_and(|cell| cell.contains(at)));
        }
        if let Mesh::Reduced(parallels) = self.mesh {
            let mut in_each_row = parallels.iter().filter(|parallel| !parallel.points.is_empty()).map(|parallel| {
                let steps =
                    ((at.1 - parallel.first_longitude) / parallel.spacing + 0.5).rem_euclid(360.0 / parallel.spacing);
                parallel.points.start + (steps as usize).min(parallel.points.len() - 1)
            });
            return in_each_row.any(|point| cells.get(point).is_some_and(|cell| cell.contains(at)));
        }
        // Without cells, a point covers what is no further off than its nearest neighbour, and a little more.
        angle <= self.nearest(self.mesh.position(point), Some(point)).map_or(0.0, |(_, gap)| 1.25 * gap).max(SAME_PLACE)
    }
}

/// The place of the least value.
fn least(values: impl Iterator<Item = f64>) -> Option<usize> {
    values.enumerate().filter(|(_, value)| !value.is_nan()).min_by(|a, b| a.1.total_cmp(&b.1)).map(|(place, _)| place)
}

/// A point of a grid and those next to it.
fn around(point: usize, width: usize, count: usize) -> Vec<usize> {
    let near = |index: usize, length: usize| index.saturating_sub(1)..(index + 2).min(length);
    near(point / width, count / width)
        .flat_map(|row| near(point % width, width).map(move |column| row * width + column))
        .collect()
}

/// The haversine formula, in radians.
fn angle_between(a: (f64, f64), b: (f64, f64)) -> f64 {
    let haversine = |degrees: f64| (degrees.to_radians() / 2.0).sin().powi(2);
    let square = haversine(b.0 - a.0) + a.0.to_radians().cos() * b.0.to_radians().cos() * haversine(b.1 - a.1);
    2.0 * square.clamp(0.0, 1.0).sqrt().asin()
}
