//! The point of a grid that is nearest to each site.

use std::sync::Arc;

use arrow_array::{Float64Array, StringArray};
use table::Column;

use super::cells::Cells;
use super::mesh::Mesh;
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

/// The rows of a lattice, or the points of any other mesh, sorted by latitude.
struct Index<'a> {
    mesh: &'a Mesh,
    sorted: Vec<(f64, u32)>,
}

impl<'a> Index<'a> {
    fn new(mesh: &'a Mesh) -> Self {
        let mut sorted: Vec<(f64, u32)> = match mesh {
            Mesh::Lattice { latitudes, .. } => latitudes.iter().copied().zip(0..).collect(),
            _ => (0..mesh.len()).map(|point| mesh.position(point).0).zip(0..).collect(),
        };
        sorted.retain(|(latitude, _)| !latitude.is_nan());
        sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        Self { mesh, sorted }
    }

    /// The nearest point other than `except`, and the angle to it. Searches north and south until none can be nearer.
    fn nearest(&self, at: (f64, f64), except: Option<usize>) -> Option<(usize, f64)> {
        let (width, column) = match self.mesh {
            Mesh::Lattice { longitudes, .. } => {
                let gap = |column: &usize| wrapped(longitudes[*column] - at.1).abs();
                (longitudes.len(), (0..longitudes.len()).min_by(|a, b| gap(a).total_cmp(&gap(b)))?)
            }
            _ => (1, 0),
        };
        let (south, north) = self.sorted.split_at(self.sorted.partition_point(|(latitude, _)| *latitude < at.0));
        let mut best: Option<(usize, f64)> = None;
        for turn in 0..south.len().max(north.len()) {
            let reach = best.map_or(f64::INFINITY, |(_, angle)| angle.to_degrees());
            let both = [south.len().checked_sub(turn + 1).map(|place| south[place]), north.get(turn).copied()];
            let mut candidates =
                both.into_iter().flatten().filter(|(latitude, _)| (latitude - at.0).abs() <= reach).peekable();
            if candidates.peek().is_none() {
                break;
            }
            for point in
                candidates.map(|(_, place)| place as usize * width + column).filter(|&point| Some(point) != except)
            {
                let angle = angle_between(at, self.mesh.position(point));
                if angle < best.map_or(f64::INFINITY, |(_, best)| best) {
                    best = Some((point, angle));
                }
            }
        }
        best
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
