//! The positions of a grid's points, which are numbered row by row.

use arrow_array::Float64Array;
use arrow_buffer::{NullBuffer, ScalarBuffer};

use super::snapped;
use crate::columns::usual_longitude;

pub(crate) enum Mesh {
    /// Every latitude with every longitude.
    Lattice { latitudes: Vec<f64>, longitudes: Vec<f64> },
    /// Rows of latitude that each have their own longitudes.
    Reduced(Vec<Parallel>),
    /// Rows of this many points that follow neither parallels nor meridians.
    Curved(usize, Positions),
    /// Points without an order, such as stations.
    Scattered(Positions),
}

/// Evenly spaced points at one latitude.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Parallel {
    pub latitude: f64,
    pub first_longitude: f64,
    pub spacing: f64,
    /// The numbers of its points in the whole grid.
    pub points: std::ops::Range<usize>,
}

/// A latitude and a longitude for each point; NaN where it is not on the Earth.
#[derive(Clone)]
pub(crate) struct Positions {
    pub latitudes: ScalarBuffer<f64>,
    pub longitudes: ScalarBuffer<f64>,
}

impl Positions {
    /// Works them out on as many threads as the load has.
    ///
    /// They are threads of their own, because a caller may hold a lock that the pool's other tasks wait for.
    pub fn compute(count: usize, position: impl Fn(usize) -> (f64, f64) + Sync) -> Self {
        const LEAST_SHARE: usize = 1 << 14;
        let (mut latitudes, mut longitudes) = (vec![0.0; count], vec![0.0; count]);
        let share = count.div_ceil(rayon::current_num_threads()).max(LEAST_SHARE);
        let fill = |(index, (latitudes, longitudes)): (usize, (&mut [f64], &mut [f64]))| {
            for (point, (latitude, longitude)) in (index * share..).zip(latitudes.iter_mut().zip(longitudes)) {
                (*latitude, *longitude) = position(point);
            }
        };
        std::thread::scope(|scope| {
            let mut shares = latitudes.chunks_mut(share).zip(longitudes.chunks_mut(share)).enumerate();
            let own = shares.next();
            shares.for_each(|share| drop(scope.spawn(|| fill(share))));
            own.map(fill);
        });
        Self { latitudes: latitudes.into(), longitudes: longitudes.into() }
    }

    /// Degrees as a column's values, with NULL for NaN.
    pub fn array(degrees: ScalarBuffer<f64>) -> Float64Array {
        let nulls =
            degrees.iter().any(|it| it.is_nan()).then(|| NullBuffer::from_iter(degrees.iter().map(|it| !it.is_nan())));
        Float64Array::new(degrees, nulls)
    }
}

impl Mesh {
    pub fn len(&self) -> usize {
        match self {
            Self::Lattice { latitudes, longitudes } => latitudes.len() * longitudes.len(),
            Self::Reduced(parallels) => parallels.last().map_or(0, |last| last.points.end),
            Self::Curved(_, positions) | Self::Scattered(positions) => positions.latitudes.len(),
        }
    }

    /// The latitude and longitude of a point.
    pub fn position(&self, point: usize) -> (f64, f64) {
        match self {
            Self::Lattice { latitudes, longitudes } => {
                (latitudes[point / longitudes.len()], longitudes[point % longitudes.len()])
            }
            Self::Reduced(parallels) => {
                let parallel = &parallels[parallel_of(parallels, point)];
                let longitude = parallel.first_longitude + (point - parallel.points.start) as f64 * parallel.spacing;
                (parallel.latitude, usual_longitude(snapped(longitude)))
            }
            Self::Curved(_, positions) | Self::Scattered(positions) => {
                (positions.latitudes[point], positions.longitudes[point])
            }
        }
    }

    /// Enough of the latitudes and longitudes to tell their extent.
    pub fn extent(&self) -> (Vec<f64>, Vec<f64>) {
        match self {
            Self::Lattice { latitudes, longitudes } => (latitudes.clone(), longitudes.clone()),
            _ => (0..self.len()).map(|point| self.position(point)).unzip(),
        }
    }
}

pub(super) fn parallel_of(parallels: &[Parallel], point: usize) -> usize {
    parallels.partition_point(|parallel| parallel.points.end <= point)
}
