//! Latitudes and longitudes of some points, and grids whose positions are worked out when they are needed.

use std::convert::Infallible;
use std::sync::{Arc, LazyLock};

use arrow_array::Float64Array;
use arrow_buffer::{NullBuffer, ScalarBuffer, ToByteSlice};
use store::Digest;
use table::Cache;

use super::sphere::vector;

/// Rounded positions are whole multiples of one over these, in degrees. They then lie within 0.95 m of the exact ones,
/// and most bits of their doubles are zeros.
const LATITUDE_STEPS: f64 = (1 << 16) as f64;
const LONGITUDE_STEPS: f64 = (1 << 17) as f64;
/// Positions are rounded only if neighbouring points are at least this far apart, in Earth radii. It is 100 m.
const LEAST_ROUNDED_SPACING: f64 = 100.0 / 6_371_000.0;

/// A latitude and a longitude for each point; NaN where it is not on the Earth.
#[derive(Clone)]
pub(crate) struct Positions {
    pub latitudes: ScalarBuffer<f64>,
    pub longitudes: ScalarBuffer<f64>,
}

impl Positions {
    /// Calls `position` for each index below `count`, on as many threads as the load has.
    ///
    /// They are threads of their own, because a caller may hold a lock that the pool's other tasks wait for.
    pub fn compute(count: usize, position: impl Fn(usize) -> (f64, f64) + Sync) -> Self {
        const MIN_CHUNK_POINTS: usize = 1 << 14;
        let chunk_points = count.div_ceil(rayon::current_num_threads()).max(MIN_CHUNK_POINTS);
        let fill = |chunk: usize, latitudes: &mut [f64], longitudes: &mut [f64]| {
            for (index, (latitude, longitude)) in (chunk * chunk_points..).zip(latitudes.iter_mut().zip(longitudes)) {
                (*latitude, *longitude) = position(index);
            }
        };

        let mut latitudes = vec![0.0; count];
        let mut longitudes = vec![0.0; count];
        std::thread::scope(|scope| {
            let mut chunks = latitudes.chunks_mut(chunk_points).zip(longitudes.chunks_mut(chunk_points));
            let own_chunk = chunks.next();
            for (chunk, (latitudes, longitudes)) in (1..).zip(chunks) {
                scope.spawn(move || fill(chunk, latitudes, longitudes));
            }
            if let Some((latitudes, longitudes)) = own_chunk {
                fill(0, latitudes, longitudes);
            }
        });
        Self { latitudes: latitudes.into(), longitudes: longitudes.into() }
    }

    pub fn len(&self) -> usize {
        self.latitudes.len()
    }

    pub fn get(&self, index: usize) -> (f64, f64) {
        (self.latitudes[index], self.longitudes[index])
    }

    pub fn iter(&self) -> impl Iterator<Item = (f64, f64)> {
        self.latitudes.iter().copied().zip(self.longitudes.iter().copied())
    }

    /// The latitudes or else the longitudes as a column's values, with NULL for NaN.
    pub fn array(&self, of_latitudes: bool) -> Float64Array {
        let degrees = if of_latitudes { &self.latitudes } else { &self.longitudes };
        let has_nan = degrees.iter().any(|it| it.is_nan());
        let nulls = has_nan.then(|| NullBuffer::from_iter(degrees.iter().map(|it| !it.is_nan())));
        Float64Array::new(degrees.clone(), nulls)
    }
}

/// A grid in a projection or on a rotated sphere. It holds no positions, so its size costs no memory.
pub(crate) struct ProjectedGrid {
    /// Grids with the same identity have the same positions.
    pub identity: Digest,
    pub rows: usize,
    pub columns: usize,
    locate: Arc<dyn Fn(usize, usize) -> (f64, f64) + Send + Sync>,
    /// The grid that this one is the rounded form of.
    exact: Option<Arc<Self>>,
}

impl ProjectedGrid {
    /// `locate` gives the position at a row and a column, and `definition` is a digest of how it does so.
    pub fn new(
        definition: Digest,
        [rows, columns]: [usize; 2],
        locate: impl Fn(usize, usize) -> (f64, f64) + Send + Sync + 'static,
    ) -> Self {
        let identity = Digest::of_json(&(definition, rows, columns));
        Self { identity, rows, columns, locate: Arc::new(locate), exact: None }
    }

    /// The same grid with its positions rounded or exact. Those of a fine grid stay exact.
    pub fn with_rounding(self: &Arc<Self>, rounds: bool) -> Arc<Self> {
        let exact = self.exact.as_ref().unwrap_or(self).clone();
        if !rounds || !exact.is_coarse() {
            return exact;
        }
        let locate = exact.locate.clone();
        let grid =
            Self::new(exact.identity, [self.rows, self.columns], move |row, column| rounded(locate(row, column)));
        Arc::new(Self { exact: Some(exact), ..grid })
    }

    /// Judges by the neighbours of the middle point.
    fn is_coarse(&self) -> bool {
        let [row, column] = [self.rows / 2, self.columns / 2];
        let Some((row_before, column_before)) = row.checked_sub(1).zip(column.checked_sub(1)) else { return false };
        let middle = vector((self.locate)(row, column));
        [(row_before, column), (row, column_before)].into_iter().all(|(row, column)| {
            let neighbour = vector((self.locate)(row, column));
            let squares = middle.iter().zip(neighbour).map(|(a, b)| (a - b).powi(2));
            squares.sum::<f64>().sqrt() >= LEAST_ROUNDED_SPACING
        })
    }

    pub fn position(&self, point: usize) -> (f64, f64) {
        (self.locate)(point / self.columns, point % self.columns)
    }

    /// Gives `visit` the longitudes of some points that are spread over the grid, and include its corners.
    pub fn sample_longitudes(&self, visit: &mut dyn FnMut(f64)) {
        const STEPS: usize = 8;
        for row in (0..=STEPS).map(|step| self.rows.saturating_sub(1) * step / STEPS) {
            for column in (0..=STEPS).map(|step| self.columns.saturating_sub(1) * step / STEPS) {
                visit((self.locate)(row, column).1);
            }
        }
    }

    /// The positions of a batch's points. They are cached, because each column of the batch asks for them in turn.
    ///
    /// For each thread, the cache holds one large batch or some small ones, whose files may take turns.
    pub fn positions(&self, points: &[u64]) -> Positions {
        const SMALL_BATCH: usize = 1 << 15;
        const LARGE_BATCH: usize = 1 << 20;
        static CACHE: LazyLock<Cache<[Digest; 2], Positions>> = LazyLock::new(|| {
            let threads = rayon::current_num_threads().max(2);
            Cache::new(threads * LARGE_BATCH, |positions| positions.len().clamp(SMALL_BATCH, LARGE_BATCH))
        });

        let key = [self.identity, Digest::of_bytes(points.to_byte_slice())];
        let compute = || Positions::compute(points.len(), |index| self.position(points[index] as usize));
        let Ok(positions) = CACHE.get_or_make(key, || Ok::<_, Infallible>(compute()));
        Positions::clone(&positions)
    }
}

fn rounded((latitude, longitude): (f64, f64)) -> (f64, f64) {
    // Adding zero turns -0 into 0.
    let round = |degrees: f64, steps: f64| (degrees * steps).round() / steps + 0.0;
    let longitude = round(longitude, LONGITUDE_STEPS);
    (round(latitude, LATITUDE_STEPS), if longitude == 360.0 { 0.0 } else { longitude })
}
