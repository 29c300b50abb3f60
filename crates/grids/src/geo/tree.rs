//! A k-d tree of positions in space, which finds the nearest as quickly from afar as from among them.

use super::mesh::Mesh;
use super::vector;

const LEAF_POINTS: usize = 64;
/// More than the error of a distance in single precision, in Earth radii.
const SLACK: f32 = 1e-6;

type Point = ([f32; 3], u32);
type Bounds = [[f32; 3]; 2];

/// Each node halves its points. Those of node `n` are `2n` and `2n + 1`.
pub(super) struct Tree {
    points: Vec<Point>,
    bounds: Vec<Bounds>,
}

impl Tree {
    pub fn new(mesh: &Mesh) -> Self {
        let points = (0..mesh.len()).map(|point| (single(mesh.position(point)), point as u32));
        let mut points: Vec<Point> = points.filter(|(at, _)| !at[0].is_nan()).collect();
        let mut bounds = vec![Bounds::default(); 2 * points.len().div_ceil(LEAF_POINTS).next_power_of_two()];
        split(&mut points, 1, &mut bounds);
        Self { points, bounds }
    }

    /// Passes `offer` each point that may be the nearest to `at`. It returns the least angle so far, in radians.
    pub fn search(&self, at: (f64, f64), mut offer: impl FnMut(usize) -> f64) {
        let (at, mut reach) = (single(at), f32::INFINITY);
        let gap_to = |[low, high]: Bounds| {
            (0..3).map(|axis| (low[axis] - at[axis]).max(at[axis] - high[axis]).max(0.0).powi(2)).sum::<f32>().sqrt()
        };
        let mut waiting = vec![(1, &self.points[..])];
        while let Some((node, points)) = waiting.pop() {
            if gap_to(self.bounds[node]) > reach {
                continue;
            }
            if points.len() > LEAF_POINTS {
                let (low, high) = points.split_at(points.len() / 2);
                let mut halves = [(2 * node, low), (2 * node + 1, high)];
                halves.sort_by(|a, b| gap_to(self.bounds[b.0]).total_cmp(&gap_to(self.bounds[a.0])));
                waiting.extend(halves);
                continue;
            }
            for &(position, point) in points {
                if gap_to([position; 2]) <= reach {
                    let angle = offer(point as usize).min(std::f64::consts::PI);
                    reach = 2.0 * (angle / 2.0).sin() as f32 + SLACK;
                }
            }
        }
    }
}

fn single(position: (f64, f64)) -> [f32; 3] {
    vector(position).map(|length| length as f32)
}

fn split(points: &mut [Point], node: usize, bounds: &mut [Bounds]) {
    let [mut low, mut high] = [[f32::INFINITY; 3], [f32::NEG_INFINITY; 3]];
    for (at, _) in &*points {
        (low, high) = ([0, 1, 2].map(|axis| low[axis].min(at[axis])), [0, 1, 2].map(|axis| high[axis].max(at[axis])));
    }
    bounds[node] = [low, high];
    if points.len() > LEAF_POINTS {
        let widest = (0..3).max_by(|&a, &b| (high[a] - low[a]).total_cmp(&(high[b] - low[b]))).unwrap_or(0);
        points.select_nth_unstable_by(points.len() / 2, |a, b| a.0[widest].total_cmp(&b.0[widest]));
        let (lower, upper) = points.split_at_mut(points.len() / 2);
        split(lower, 2 * node, bounds);
        split(upper, 2 * node + 1, bounds);
    }
}
