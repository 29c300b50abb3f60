//! Applies `--area`, `--points` and `--regions` to a grid, and makes the columns of places and shapes, for every format.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow_array::Float64Array;
use store::Digest;
use table::{Batch, Cache, Column, Field, Pattern};

use crate::arrays::to_doubles;
use crate::columns::{self, LATITUDE, LONGITUDE, REGION_WEIGHT, SITE_DISTANCE};
use crate::geo::{Match, Matches, Mesh, add_runs};
use crate::means::{self, Means, RegionCells, Weights};
use crate::place_columns::{PlaceColumns, centre_of};
use crate::{Area, Error, FileSummary, Geometry, Interpolation, Regions, Result, Selection};

/// The cache keeps the selections of grids that have up to this many positions together.
const CACHED_POINTS: usize = 8 << 20;

/// A grid, and which of its points are selected.
pub(crate) struct Places {
    pub mesh: Mesh,
    pub points: Points,
    /// Identifies the grid and the selection.
    pub identity: Digest,
    /// If there are means, they are the rows, and the selected points are those that they need.
    pub means: Option<Means>,
    /// The weights of those, with the points counted among the selected ones.
    selected_weights: OnceLock<Weights>,
    /// Those of each mean, or else of each site or region.
    columns: PlaceColumns,
    /// The names of the sites or the regions that the grid does not reach.
    outside: BTreeSet<Arc<str>>,
    has_regions: bool,
    geometry: Geometry,
}

/// The selected points of a grid.
pub(crate) enum Points {
    All,
    /// Of a grid of latitudes and longitudes, these columns in each of these rows.
    Box {
        rows: Vec<usize>,
        columns: Vec<usize>,
    },
    /// Of any other grid, the points in an area.
    Runs(Vec<PointRun>),
    /// One point for each site or for each cell of each region, so a point may come more than once.
    Matched(Matches),
}

/// Selected points that follow one another in the mesh.
pub(crate) struct PointRun {
    points: Range<usize>,
    /// The number of selected points before these.
    selected_before: usize,
}

impl PointRun {
    /// The number of selected points up to its end.
    fn selected_so_far(&self) -> usize {
        self.selected_before + self.points.len()
    }
}

/// Points that follow one another, and that each give the same number of rows.
pub(crate) struct RowRun {
    pub points: Range<usize>,
    /// More than 1 only for a point that is nearest to several sites, or in several regions.
    pub rows_per_point: u32,
}

impl RowRun {
    pub fn once(points: Range<usize>) -> Self {
        Self { points, rows_per_point: 1 }
    }
}

impl Places {
    /// Selects points of the mesh that `grid` identifies. Files on one grid share the result.
    pub fn select(grid: Digest, selection: &Selection, make_mesh: impl FnOnce() -> Result<Mesh>) -> Result<Arc<Self>> {
        static CACHE: Cache<Digest, Places> = Cache::new(CACHED_POINTS, Places::weight);
        let Selection { area, sites, interpolation, regions, geometry, .. } = selection;
        // The weights of means are worked out from exact positions, which no row then shows.
        let has_means = match regions {
            Some(regions) => !regions.keep_cells,
            None => !sites.is_empty() && *interpolation == Interpolation::Bilinear,
        };
        let rounds = selection.conventions.rounds_positions() && !has_means;
        let identity = Digest::of_json(&(grid, area, sites, interpolation, regions, geometry, rounds));
        CACHE.get_or_make(identity, || {
            let mut mesh = make_mesh()?;
            if let Mesh::Projected(grid) = &mut mesh {
                *grid = grid.with_rounding(rounds);
            }
            let mut places = Self {
                mesh,
                points: Points::All,
                identity,
                means: None,
                selected_weights: OnceLock::new(),
                columns: PlaceColumns::default(),
                outside: BTreeSet::new(),
                has_regions: regions.is_some(),
                geometry: *geometry,
            };
            if let Some(regions) = regions {
                on_own_threads(|| places.select_regions(regions, *area))?;
            } else if !sites.is_empty() {
                places.select_sites(selection);
            } else if let Some(area) = area {
                places.points = Points::within(&places.mesh, *area);
            }
            Ok(places)
        })
    }

    fn select_sites(&mut self, Selection { sites, area, interpolation, .. }: &Selection) {
        self.columns = PlaceColumns::of_sites(sites);
        let name_of = |place: usize| sites[place].name.clone();
        if *interpolation == Interpolation::Bilinear {
            self.take_means(Means::of_sites(&self.mesh, sites, *area), name_of, |place| sites[place].position());
        } else {
            self.take_matches(Matches::find(&self.mesh, sites, *area), name_of);
        }
    }

    fn select_regions(&mut self, regions: &Regions, area: Option<Area>) -> Result<()> {
        let cells = RegionCells::of_all(&self.mesh, regions, area)?;
        let all = regions.all()?;
        self.columns = PlaceColumns::of_regions(all, &cells);
        let name_of = |place: usize| all[place].name.clone();
        if regions.keep_cells {
            self.take_matches(means::matches_of(&cells), name_of);
        } else {
            self.take_means(Means::of_regions(cells, regions), name_of, |place| centre_of(&all[place]));
        }
        Ok(())
    }

    fn take_matches(&mut self, matches: Matches, name_of: impl Fn(usize) -> Arc<str>) {
        self.outside = matches.outside.iter().copied().map(name_of).collect();
        self.points = Points::Matched(matches);
    }

    fn take_means(
        &mut self,
        means: Means,
        name_of: impl Fn(usize) -> Arc<str>,
        position_of: impl Fn(usize) -> (f64, f64),
    ) {
        /// If they need one point in this many, all are read from the first to the last.
        const DENSE: usize = 8;

        self.outside = means.outside.iter().copied().map(name_of).collect();
        self.columns = self.columns.take(means.places.iter().copied());
        let positions: Vec<_> = means.places.iter().copied().map(position_of).collect();
        self.columns.add_positions(&positions, self.geometry);

        let mut runs = means.weights.points();
        // Regions in which the weights find nothing still have their rows, and a reader needs a point to read.
        let span = runs.first().zip(runs.last()).map_or(0..1, |(first, last)| first.start..last.end);
        if runs.is_empty() || DENSE * runs.iter().map(Range::len).sum::<usize>() >= span.len() {
            runs = Vec::from([span]);
        }
        self.points = Points::of_runs(runs);
        self.means = Some(means);
    }

    /// The weights of the means, for the values of the selected points.
    pub fn selected_weights(&self) -> &Weights {
        let (Some(means), Points::Runs(runs)) = (&self.means, &self.points) else { unreachable!("there are means") };
        let index_of = |point: usize| {
            let run = &runs[runs.partition_point(|run| run.points.end <= point)];
            run.selected_before + point - run.points.start
        };
        self.selected_weights.get_or_init(|| means.weights.renumbered(index_of))
    }

    /// The selected points, if they follow one another in the mesh.
    pub fn only_run(&self) -> Option<Range<usize>> {
        match &self.points {
            Points::All => Some(0..self.mesh.len()),
            Points::Runs(runs) if let [only] = &runs[..] => Some(only.points.clone()),
            _ => None,
        }
    }

    /// The number of rows that one field gives.
    pub fn rows(&self) -> usize {
        self.means.as_ref().map_or_else(|| self.count(), |means| means.places.len())
    }

    /// Gives `visit` some of the longitudes of its rows, among which are probably the least and the greatest.
    pub fn sample_longitudes(&self, visit: &mut dyn FnMut(f64)) {
        match self.columns.values(LONGITUDE) {
            Some(longitudes) => to_doubles(longitudes).into_iter().for_each(visit),
            None => self.mesh.sample_longitudes(visit),
        }
    }

    /// About how many positions or indices it keeps in memory.
    fn weight(&self) -> usize {
        let selected = match &self.points {
            Points::All | Points::Box { .. } => 0,
            Points::Runs(runs) => runs.len(),
            Points::Matched(matches) => matches.inside.len(),
        };
        self.mesh.held_points() + selected + self.means.as_ref().map_or(0, |means| means.weights.len() / 2)
    }

    /// The number of selected points.
    pub fn count(&self) -> usize {
        match &self.points {
            Points::All => self.mesh.len(),
            Points::Box { rows, columns } => rows.len() * columns.len(),
            Points::Runs(runs) => runs.last().map_or(0, PointRun::selected_so_far),
            Points::Matched(matches) => matches.inside.len(),
        }
    }

    /// The numbers in the mesh of some of the selected points.
    pub fn point_numbers(&self, selected: Range<usize>) -> Vec<u64> {
        match &self.points {
            Points::All => (selected.start as u64..selected.end as u64).collect(),
            Points::Box { rows, columns } => {
                let width = self.lattice_width();
                let rows = &rows[selected.start / columns.len()..];
                let points_in = |row: &usize| {
                    let row_start = row * width;
                    columns.iter().map(move |column| (row_start + column) as u64)
                };
                rows.iter().flat_map(points_in).skip(selected.start % columns.len()).take(selected.len()).collect()
            }
            Points::Runs(runs) => {
                let runs = &runs[runs.partition_point(|run| run.selected_so_far() <= selected.start)..];
                let skipped = runs.first().map_or(0, |run| selected.start - run.selected_before);
                let points = runs.iter().flat_map(|run| run.points.start as u64..run.points.end as u64);
                points.skip(skipped).take(selected.len()).collect()
            }
            Points::Matched(matches) => matches.inside[selected].iter().map(|found| found.point).collect(),
        }
    }

    /// The selected points in order. `None` if all are selected.
    pub fn runs(&self) -> Option<Vec<RowRun>> {
        match &self.points {
            Points::All => None,
            Points::Box { rows, columns } => Some(self.runs_of_box(rows, columns)),
            Points::Runs(runs) => Some(runs.iter().map(|run| RowRun::once(run.points.clone())).collect()),
            Points::Matched(matches) => {
                let run_of = |(point, sites)| RowRun { points: point..point + 1, rows_per_point: sites };
                Some(matches.points().map(run_of).collect())
            }
        }
    }

    fn runs_of_box(&self, rows: &[usize], columns: &[usize]) -> Vec<RowRun> {
        let width = self.lattice_width();
        let mut column_runs = Vec::new();
        add_runs(&mut column_runs, 0, (0..width).map(|column| columns.binary_search(&column).is_ok()));

        let mut runs = Vec::with_capacity(rows.len() * column_runs.len());
        for row in rows {
            for run in &column_runs {
                runs.push(RowRun::once(row * width + run.start..row * width + run.end));
            }
        }
        runs
    }

    fn lattice_width(&self) -> usize {
        match &self.mesh {
            Mesh::Lattice { longitudes, .. } => longitudes.len(),
            _ => unreachable!("only a lattice has a box"),
        }
    }

    /// Tells `summary` which places the grid lacks, and why it may have no rows.
    pub fn report(&self, summary: &mut FileSummary) {
        summary.add_outside_places(if self.has_regions { "regions" } else { "sites" }, &self.outside);
        if self.rows() == 0 {
            summary.leave_out_grid(self.mesh.extent());
        }
    }

    /// The columns that say where a row is.
    pub fn fields(&self) -> Vec<Field> {
        if self.means.is_some() {
            return self.columns.fields().collect();
        }
        let mut keys = vec![LATITUDE, LONGITUDE];
        if let Points::Matched(_) = self.points {
            keys.push(self.measure_key());
        }
        keys.extend(self.geometry.columns().iter().map(|(key, _)| *key));
        keys.into_iter().map(columns::field).chain(self.columns.fields()).collect()
    }

    fn measure_key(&self) -> &'static str {
        if self.has_regions { REGION_WEIGHT } else { SITE_DISTANCE }
    }

    /// Adds all of those columns to a batch whose rows go through the means in turn.
    pub fn add_columns_of_means(&self, batch: &mut Batch) {
        self.columns.add_to(batch);
    }

    /// Adds the columns of shapes. `points_of` gives the point of each of some of the batch's rows, and `identity`
    /// identifies all of those.
    pub fn add_shapes(
        self: &Arc<Self>,
        batch: &mut Batch,
        identity: u128,
        points_of: impl Fn(Range<usize>) -> Vec<u64> + Clone + Send + Sync + 'static,
    ) {
        for &(key, make_shapes) in self.geometry.columns() {
            let places = self.clone();
            let points_of = points_of.clone();
            batch.share_by_rows(key.into(), identity, move |rows| {
                let values = make_shapes(&places.mesh, &points_of(rows));
                Ok::<_, Error>(Column::Pattern(Pattern { values, repeat: 1 }))
            });
        }
    }

    /// The shapes that rows get.
    pub fn geometry(&self) -> Geometry {
        self.geometry
    }

    /// Adds the columns of each row's site or region, if it has one. `points` gives the point of each row.
    ///
    /// The rows of a point with several places follow one another, in the order of the places.
    pub fn add_matches(&self, batch: &mut Batch, points: impl FnOnce() -> Vec<u64>) {
        let Points::Matched(matches) = &self.points else { return };
        let points = points();

        let mut of_rows = Vec::<&Match>::with_capacity(points.len());
        for rows in points.chunk_by(|a, b| a == b) {
            let point = rows[0];
            let first = matches.inside.partition_point(|found| found.point < point);
            let of_point = matches.inside[first..].iter().take_while(|found| found.point == point);
            of_rows.extend(of_point.cycle().take(rows.len()));
        }

        self.columns.take(of_rows.iter().map(|found| found.place)).add_to(batch);
        let measures = Float64Array::from_iter_values(of_rows.iter().map(|found| found.measure));
        batch.push(self.measure_key().into(), Column::each(measures));
    }
}

/// Runs parallel `work` on threads of its own. Those of the load may all be waiting for its result.
fn on_own_threads(work: impl FnOnce() -> Result<()> + Send) -> Result<()> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(rayon::current_num_threads()).build();
    let pool = pool.map_err(|cause| Error::Environment(cause.to_string()))?;
    // A thread of one pool that waits for another takes further tasks meanwhile, and a plain thread does not.
    let outcome = std::thread::scope(|scope| scope.spawn(|| pool.install(work)).join());
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

impl Points {
    fn within(mesh: &Mesh, area: Area) -> Self {
        if let Mesh::Lattice { latitudes, longitudes } = mesh {
            return Self::Box {
                rows: (0..latitudes.len()).filter(|&row| area.has_latitude(latitudes[row])).collect(),
                columns: (0..longitudes.len()).filter(|&column| area.has_longitude(longitudes[column])).collect(),
            };
        }
        Self::of_runs(mesh.within(area))
    }

    fn of_runs(ranges: Vec<Range<usize>>) -> Self {
        let mut runs = Vec::new();
        for points in ranges {
            let selected_before = runs.last().map_or(0, PointRun::selected_so_far);
            runs.push(PointRun { points, selected_before });
        }
        Self::Runs(runs)
    }
}
