//! The areas that a polygon shares with cells between parallels and meridians, in one pass along its edges.
//!
//! An edge that runs south adds the area to its east, and one that runs north takes it away. So only the cells on the
//! edges need arithmetic, and those between two edges get the sum so far.

use std::sync::Arc;

use geo_types::Coord;

use super::cells::latitude_edges;
use super::mesh::{Mesh, Parallel};
use super::overlay::Overlap;
use super::rings::{Ring, Vertex, edges};

/// A gap between columns that is wider than this many steps is no part of the grid.
pub(super) const WIDEST_GAP: f64 = 1.5;
/// A sum of sines below this is what rounding has left of zero.
const NO_HEIGHT: f64 = 1e-14;

/// The cells of a lattice or of a reduced grid.
pub(super) struct BoxCells {
    /// The latitudes between the rows, from south to north.
    parallels: Vec<f64>,
    rows: Vec<Row>,
}

struct Row {
    first_point: usize,
    meridians: Arc<Meridians>,
}

/// The cells of a row. They are numbered eastward, and the numbers go on round the Earth in both directions.
struct Meridians {
    /// The longitudes between the cells, of which the last is a whole turn after the first.
    longitudes: Vec<f64>,
    /// The column of each cell. A grid that does not circle the Earth has none for the last.
    columns: Vec<u32>,
}

/// What the edges in one cell add to their row.
struct Crossing {
    row: usize,
    cell: isize,
    /// To that cell, in degrees of longitude times sines of latitude.
    area: f64,
    /// To the cells further east, in sines of latitude.
    height: f64,
}

impl BoxCells {
    /// `None` for any other mesh, and for one whose cells are not known because it has only one row or column.
    pub fn of(mesh: &Mesh) -> Option<Self> {
        let mut rows = Vec::new();
        match mesh {
            Mesh::Lattice { latitudes, longitudes } => {
                let meridians = Arc::new(Meridians::between(longitudes.iter().copied())?);
                for (row, &latitude) in latitudes.iter().enumerate() {
                    rows.push((latitude, Row { first_point: row * longitudes.len(), meridians: meridians.clone() }));
                }
            }
            Mesh::Reduced(parallels) => {
                for parallel in parallels {
                    let meridians = Arc::new(Meridians::of(parallel));
                    rows.push((parallel.latitude, Row { first_point: parallel.points.start, meridians }));
                }
            }
            _ => return None,
        }
        rows.retain(|(latitude, _)| latitude.is_finite());
        rows.sort_by(|(a, _), (b, _)| a.total_cmp(b));
        rows.dedup_by_key(|(latitude, _)| *latitude);

        let edges_of = |row| latitude_edges(row, rows.len(), |row| rows[row].0);
        rows.first()?;
        let mut parallels = vec![edges_of(0)?.lower];
        for row in 0..rows.len() {
            parallels.push(edges_of(row)?.upper);
        }
        Some(Self { parallels, rows: rows.into_iter().map(|(_, row)| row).collect() })
    }

    /// What the rings share with each cell. A point comes several times if they reach round the Earth.
    pub fn overlaps(&self, rings: &[Ring]) -> Vec<Overlap> {
        let mut crossings = Vec::new();
        for (start, end) in rings.iter().flat_map(|ring| edges(ring)) {
            self.cut_into_rows(start, end, &mut crossings);
        }
        crossings.sort_unstable_by_key(|crossing| (crossing.row, crossing.cell));

        let mut overlaps = Vec::new();
        for in_row in crossings.chunk_by(|a, b| a.row == b.row) {
            self.add_row(in_row, &mut overlaps);
        }
        overlaps
    }

    fn cut_into_rows(&self, start: Coord, end: Coord, crossings: &mut Vec<Crossing>) {
        let (south, north, sign) = if start.y > end.y { (end, start, 1.0) } else { (start, end, -1.0) };
        let at = |latitude: f64| {
            // A slope would overflow for an edge that is all but level.
            let share = (latitude - south.y) / (north.y - south.y);
            Vertex::at(Coord { x: south.x + share * (north.x - south.x), y: latitude })
        };

        let mut latitude = south.y.max(self.parallels[0]);
        let last_latitude = north.y.min(self.parallels[self.rows.len()]);
        let mut row = interval_of(&self.parallels, latitude);
        while latitude < last_latitude {
            let next_latitude = last_latitude.min(self.parallels[row + 1]);
            self.cut_into_cells(row, at(latitude), at(next_latitude), sign, crossings);
            latitude = next_latitude;
            row += 1;
        }
    }

    fn cut_into_cells(&self, row: usize, south: Vertex, north: Vertex, sign: f64, crossings: &mut Vec<Crossing>) {
        let meridians = &self.rows[row].meridians;
        let last_cell = meridians.cell_of(north.longitude);
        let mut cell = meridians.cell_of(south.longitude);
        let mut start = south;
        loop {
            let eastern_edge = meridians.western_edge(cell + 1);
            let mut end = north;
            if cell != last_cell {
                let x = if cell < last_cell { eastern_edge } else { meridians.western_edge(cell) };
                let share = ((x - south.longitude) / (north.longitude - south.longitude)).clamp(0.0, 1.0);
                end = Vertex::at(Coord { x, y: south.latitude + share * (north.latitude - south.latitude) });
            }

            // This is the integral of the distance to the eastern edge over the sine of the latitude.
            let mean_sine = start.mean_sine_to(end);
            let area = (eastern_edge - end.longitude) * (end.sine - mean_sine)
                + (eastern_edge - start.longitude) * (mean_sine - start.sine);
            let new = Crossing { row, cell, area: sign * area, height: sign * (end.sine - start.sine) };
            match crossings.last_mut() {
                Some(last) if (last.row, last.cell) == (row, cell) => {
                    last.area += new.area;
                    last.height += new.height;
                }
                _ => crossings.push(new),
            }

            if cell == last_cell {
                return;
            }
            cell += (last_cell - cell).signum();
            start = end;
        }
    }

    /// Adds the cells of one row, whose `crossings` are in order from west to east.
    fn add_row(&self, crossings: &[Crossing], overlaps: &mut Vec<Overlap>) {
        let row = crossings[0].row;
        let Row { first_point, meridians } = &self.rows[row];
        let row_height = self.parallels[row + 1].to_radians().sin() - self.parallels[row].to_radians().sin();
        let mut add = |cell: isize, of_edges: f64, height: f64| {
            let index = cell.rem_euclid(meridians.count()) as usize;
            let Some(&column) = meridians.columns.get(index) else { return };
            let width = meridians.longitudes[index + 1] - meridians.longitudes[index];
            overlaps.push(Overlap {
                point: first_point + column as usize,
                area: (of_edges + height * width).to_radians(),
                cell_area: (row_height * width).to_radians(),
            });
        };

        let mut height: f64 = 0.0;
        let mut next_cell = crossings[0].cell;
        for in_cell in crossings.chunk_by(|a, b| a.cell == b.cell) {
            let cell = in_cell[0].cell;
            if height.abs() > NO_HEIGHT {
                (next_cell..cell).for_each(|between| add(between, 0.0, height));
            }
            add(cell, in_cell.iter().map(|crossing| crossing.area).sum(), height);
            height += in_cell.iter().map(|crossing| crossing.height).sum::<f64>();
            next_cell = cell + 1;
        }
    }
}

impl Meridians {
    /// The cells reach halfway to the next of these centres, which may be in any order and may repeat a meridian.
    fn between(centres: impl Iterator<Item = f64>) -> Option<Self> {
        const SAME_DEGREES: f64 = 1e-9;
        let finite = centres.zip(0..).filter(|(centre, _)| centre.is_finite());
        let mut centres: Vec<(f64, u32)> = finite.map(|(centre, column)| (centre.rem_euclid(360.0), column)).collect();
        centres.sort_by(|(a, _), (b, _)| a.total_cmp(b));
        centres.dedup_by(|(a, _), (b, _)| *a - *b < SAME_DEGREES);
        let count = Some(centres.len()).filter(|&count| count > 1)?;

        // The first cell is the one after the widest gap.
        let gap_before = |index: usize| (centres[index].0 - centres[(index + count - 1) % count].0).rem_euclid(360.0);
        let first = (0..count).max_by(|&a, &b| gap_before(a).total_cmp(&gap_before(b)))?;
        let widest_gap = gap_before(first);
        centres[..first].iter_mut().for_each(|(centre, _)| *centre += 360.0);
        centres.rotate_left(first);

        let first_step = centres[1].0 - centres[0].0;
        let last_step = centres[count - 1].0 - centres[count - 2].0;
        let is_global = widest_gap <= WIDEST_GAP * first_step.max(last_step);
        let west = centres[0].0 - if is_global { widest_gap } else { first_step } / 2.0;
        let mut longitudes = vec![west];
        longitudes.extend(centres.array_windows().map(|[(a, _), (b, _)]| a.midpoint(*b)));
        if !is_global {
            longitudes.push(centres[count - 1].0 + last_step / 2.0);
        }
        longitudes.push(west + 360.0);
        Some(Self { longitudes, columns: centres.into_iter().map(|(_, column)| column).collect() })
    }

    fn of(Parallel { first_longitude, spacing, points, .. }: &Parallel) -> Self {
        let centres = (0..points.len()).map(|column| first_longitude + column as f64 * spacing);
        Self::between(centres).unwrap_or_else(|| {
            let west = first_longitude - spacing.min(360.0) / 2.0;
            let longitudes = vec![west, west + spacing.min(360.0), west + 360.0];
            Self { longitudes, columns: (0..points.len().min(1) as u32).collect() }
        })
    }

    /// The number of cells in a turn.
    fn count(&self) -> isize {
        self.longitudes.len() as isize - 1
    }

    fn cell_of(&self, longitude: f64) -> isize {
        let turns = ((longitude - self.longitudes[0]) / 360.0).floor();
        turns as isize * self.count() + interval_of(&self.longitudes, longitude - 360.0 * turns) as isize
    }

    fn western_edge(&self, cell: isize) -> f64 {
        self.longitudes[cell.rem_euclid(self.count()) as usize] + 360.0 * cell.div_euclid(self.count()) as f64
    }
}

/// The index of the interval between rising `limits` that holds `value`, or else of the nearest.
fn interval_of(limits: &[f64], value: f64) -> usize {
    let last = limits.len() - 2;
    // Most grids are evenly spaced.
    let guess = (((value - limits[0]) / (limits[1] - limits[0])) as usize).min(last);
    if (limits[guess]..limits[guess + 1]).contains(&value) {
        return guess;
    }
    limits[1..=last].partition_point(|&limit| limit <= value)
}
