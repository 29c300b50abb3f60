//! Works out the cell around each point, from the positions alone and in whatever order they come.

use std::f64::consts::PI;

use rstar::RTree;

use super::points::{Position, UNITS_PER_DEGREE};

/// A point's cell follows from this many of its neighbours at most.
const MOST_NEIGHBOURS: usize = 64;
/// Two directions count as square if the cosine between them is less than the first, and as one if it is more than the
/// second.
const SQUARE_COSINE: f64 = 0.3;
const PARALLEL_COSINE: f64 = 0.8;
/// Rectangles overlap by this factor, because the nearest point wins where they do, and a gap would show.
const OVERLAP: f64 = 1.08;
/// In a larger grid than this, a point may have the rectangle of one that is up to so many cells away.
const LARGE_GRID_POINTS: usize = 50_000;
const SHARED_WITHIN_CELLS: f64 = 12.0;

/// How the points of a grid are drawn.
pub(super) enum Shape {
    /// They are sorted, and lie along parallels. The page finds their cells by itself.
    Parallels,
    /// Each has an encoded [`Rectangle`].
    Rectangles(Vec<u32>),
    /// They are too few or too scattered to be a grid.
    Markers,
}

/// A point on the unit sphere, or a direction.
type Vector = [f64; 3];

/// The part of the Earth that a point may colour.
#[derive(Clone, Copy)]
struct Rectangle {
    centre: Vector,
    /// Half of each side, in Earth radii.
    half_length: f64,
    half_width: f64,
    /// The direction of its length, in radians from east to north.
    angle: f64,
    /// Whether its neighbours are at right angles to each other, as in a projected grid.
    is_square: bool,
    /// Whether they are that, or about equally far away, as in a mesh of triangles.
    is_of_a_grid: bool,
}

/// Whether the points have few different latitudes, as those of regular, Gaussian and reduced grids do.
pub(super) fn lie_along_parallels(positions: impl ExactSizeIterator<Item = Position>) -> bool {
    let count = positions.len();
    // A projected grid that is symmetric has each latitude twice.
    let most_latitudes = if count <= 12 { count / 2 } else { count / 3 }.min(8 * count.isqrt());
    let mut latitudes = foldhash::HashSet::default();
    let mut all = positions.map(|[latitude, _]| latitude);
    all.all(|latitude| !latitudes.insert(latitude) || latitudes.len() <= most_latitudes) && latitudes.len() > 1
}

impl Shape {
    /// What is left of a grid that `is_thinned` is uneven, but still a grid.
    pub fn of(positions: &[Position], is_thinned: bool) -> Self {
        if positions.is_sorted() && lie_along_parallels(positions.iter().copied()) {
            return Self::Parallels;
        }

        let tree = RTree::bulk_load(positions.iter().map(vector).collect());
        let mut rectangles = Vec::with_capacity(positions.len());
        let mut points_of_a_grid = 0;
        let mut last = None::<(Rectangle, u32)>;
        for point in positions.iter().map(vector) {
            if !last.is_some_and(|(last, _)| positions.len() > LARGE_GRID_POINTS && last.suits(point)) {
                last = Rectangle::around(point, &tree).map(|rectangle| (rectangle, rectangle.encoded()));
            }
            points_of_a_grid += usize::from(last.is_some_and(|(last, _)| last.is_of_a_grid));
            rectangles.push(last.map_or(0, |(_, encoded)| encoded));
        }

        let is_grid = is_thinned || positions.len() >= 9 && 5 * points_of_a_grid >= 4 * positions.len();
        if is_grid { Self::Rectangles(rectangles) } else { Self::Markers }
    }
}

impl Rectangle {
    /// Its length points to the nearest neighbour, and its width reaches to the nearest in another direction.
    fn around(centre: Vector, tree: &RTree<Vector>) -> Option<Self> {
        let [x, y, z] = centre;
        let from_axis = x.hypot(y).max(f64::MIN_POSITIVE);
        let east = [-y / from_axis, x / from_axis, 0.0];
        let north = [-z * x / from_axis, -z * y / from_axis, from_axis];

        let others = tree.nearest_neighbor_iter(centre).take(MOST_NEIGHBOURS).filter(|&&other| other != centre);
        let mut offsets = others.map(|&other| [dot(other, east), dot(other, north)]);
        let first = offsets.next()?;
        let length = first[0].hypot(first[1]);
        let cosine_to =
            |[east, north]: [f64; 2]| (east * first[0] + north * first[1]).abs() / east.hypot(north) / length;
        let second = offsets.find(|&offset| cosine_to(offset) < PARALLEL_COSINE)?;
        let width = second[0].hypot(second[1]);

        let cosine = cosine_to(second);
        let is_square = cosine < SQUARE_COSINE;
        let (half_length, half_width) =
            if is_square { ((length + cosine * width) / 2.0, width / 2.0) } else { (width, width) };
        Some(Self {
            centre,
            half_length: OVERLAP * half_length,
            half_width: OVERLAP * half_width,
            angle: first[1].atan2(first[0]),
            is_square,
            is_of_a_grid: is_square || width < 1.35 * length,
        })
    }

    /// Whether a point is so near, and so far from the poles, that it can have the same rectangle.
    fn suits(&self, point: Vector) -> bool {
        let offset = [0, 1, 2].map(|axis| point[axis] - self.centre[axis]);
        let reach = (2.0 * SHARED_WITHIN_CELLS * self.half_length).min(0.02 * point[0].hypot(point[1]));
        self.is_square && dot(offset, offset) < reach * reach
    }

    /// Ten bits for each half side as a logarithm, and eight for the angle. `web/cells.js` reads it.
    fn encoded(&self) -> u32 {
        let logarithm = |radii: f64| (-32.0 * radii.log2()).floor().clamp(1.0, 1023.0) as u32;
        let angle = (self.angle.rem_euclid(PI) / PI * 256.0).round() as u32 % 256;
        logarithm(self.half_length) | logarithm(self.half_width) << 10 | angle << 20
    }
}

fn vector(position: &Position) -> Vector {
    let [latitude, longitude] = position.map(|units| (f64::from(units) / UNITS_PER_DEGREE).to_radians());
    [latitude.cos() * longitude.cos(), latitude.cos() * longitude.sin(), latitude.sin()]
}

fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grids_are_told_from_stations() {
        let at = |position: fn(i32, i32) -> Position| Vec::from_iter((0..400).map(|it| position(it / 20, it % 20)));
        let regular = at(|row, column| [row * 100_000, column * 100_000]);
        assert!(matches!(Shape::of(&regular, false), Shape::Parallels));

        let turned = at(|row, column| [row * 100_000 + column * 30_001, column * 100_000 - row * 30_001]);
        assert!(matches!(Shape::of(&turned, false), Shape::Rectangles(_)));

        let scattered =
            at(|row, column| [(20 * row + column).pow(3) % 9973 * 500, (row + 20 * column).pow(3) % 9967 * 500]);
        assert!(matches!(Shape::of(&scattered, false), Shape::Markers));
    }
}
