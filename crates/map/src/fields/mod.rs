//! A page of fields. A *field* is one variable in one *layer*, which is a time, a level, a member and any labels.
//!
//! `layers` groups rows by their layer and names those. `search` decides which fields the page gets. `points` gathers
//! each field's rows, and `cells` works out the cell around each point.

mod cells;
mod layers;
mod points;
mod search;

use std::collections::BTreeMap;
use std::io;

use grids::Outlines;
use grids::columns::{LATITUDE, LONGITUDE, REGION_NAME, REGION_WEIGHT, SITE_NAME};
use serde::Serialize;
use table::{NamedField, Result, Value};

use self::cells::Shape;
use self::layers::Axes;
use self::points::{Grid, Points};
pub use self::search::values_of;
use self::search::{FieldKey, Search};
use crate::Table;
use crate::page::{self, pack};
use crate::rows::{Rows, query_of};

/// A page has up to this many values, which take at most about 50 MB, in up to this many fields.
const MOST_VALUES: usize = 16_000_000;
const MOST_FIELDS: usize = 2000;

/// Which field the page opens at. Of those that fit, it is the first in the table.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    /// Its `time` or its `valid_time`.
    pub time: Option<Value>,
    /// Its value in any column of levels.
    pub level: Option<f64>,
    /// Its values in the columns of these names.
    pub coordinates: Vec<(String, Value)>,
}

/// Some fields of a table, ready to be written as a page.
pub struct FieldMap {
    data: PageData,
    arrays: Vec<Vec<u8>>,
}

/// What `web/field.js` reads. Arrays are given by their indices.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct PageData {
    /// The name of each control besides that of the variable.
    controls: Vec<String>,
    variables: Vec<PageVariable>,
    grids: Vec<PageGrid>,
    fields: Vec<PageField>,
    opening_field: usize,
    /// Whether the table has more fields than the page.
    is_partial: bool,
}

#[derive(Serialize)]
struct PageVariable {
    name: String,
    label: String,
    units: Option<String>,
}

#[derive(Serialize)]
struct PageGrid {
    /// Each latitude and longitude is the difference from the one before, in ten-millionths of a degree.
    latitudes: usize,
    longitudes: usize,
    /// It is `parallels`, `rectangles`, `markers` or `regions`.
    shape: &'static str,
    rectangles: Option<usize>,
    /// The name of each site or region.
    names: Vec<String>,
    outlines: Vec<Vec<Vec<[f64; 2]>>>,
}

#[derive(Serialize)]
struct PageField {
    variable: usize,
    /// What each control shows for it.
    choices: Vec<String>,
    title: String,
    grid: usize,
    values: usize,
    points: usize,
    range: [f32; 2],
}

impl FieldMap {
    /// Opens at the first field of the `wanted` variables that fits the choice, and is `None` if there is none.
    ///
    /// The page also gets other fields of all `variables`. Regions that have `outlines` are drawn with those.
    pub fn read(
        table: &dyn Table,
        variables: &[&NamedField],
        wanted: &[&NamedField],
        choice: &Choice,
        outlines: &Outlines,
    ) -> Result<Option<Self>> {
        let axes = Axes::of(table, wanted)?;
        let search = Search { table, axes: &axes, variables };
        let Some(opening) = search.first(wanted, choice)? else { return Ok(None) };
        let mut fields = read_points(&search, std::slice::from_ref(&opening))?;

        let most_fields = (MOST_VALUES / fields[&opening].len().max(1)).min(MOST_FIELDS);
        let (others, is_partial) = search.around(&opening, most_fields)?;
        let mut room = MOST_VALUES.saturating_sub(fields[&opening].len());
        let mut data = PageData { controls: axes.controls(), is_partial, ..PageData::default() };
        for (key, points) in read_points(&search, &others)? {
            let Some(rest) = room.checked_sub(points.len()) else {
                data.is_partial = true;
                continue;
            };
            room = rest;
            fields.insert(key, points);
        }

        let describe = |NamedField { name, field }: &&NamedField| PageVariable {
            name: name.clone(),
            label: field.label(),
            units: field.units.clone(),
        };
        data.variables = variables.iter().map(describe).collect();
        data.opening_field = fields.keys().position(|key| *key == opening).expect("it was read first");

        let mut map = Self { data, arrays: Vec::new() };
        let mut known_grids = foldhash::HashMap::default();
        for (key, points) in fields {
            let is_thinned = points.is_thinned();
            let (grid, values) = points.finish();
            let grid = *known_grids.entry(grid).or_insert_with_key(|grid| map.add_grid(grid, outlines, is_thinned));
            map.add_field(key.variable, axes.choices(&key.layer), grid, &values, is_thinned);
        }
        Ok(Some(map))
    }

    fn add_array(&mut self, numbers: impl Iterator<Item = u32>) -> usize {
        self.arrays.push(pack(numbers));
        self.arrays.len() - 1
    }

    fn add_grid(&mut self, grid: &Grid, outlines: &Outlines, is_thinned: bool) -> usize {
        let [latitudes, longitudes] = [0, 1].map(|axis| {
            let degrees = || grid.positions.iter().map(|position| position[axis]);
            let previous = std::iter::once(0).chain(degrees());
            self.add_array(degrees().zip(previous).map(|(next, last)| next.wrapping_sub(last) as u32))
        });
        let names = grid.names.clone();
        let mut added =
            PageGrid { latitudes, longitudes, shape: "markers", rectangles: None, names, outlines: Vec::new() };

        if grid.names.iter().any(|name| outlines.contains_key(name)) {
            added.shape = "regions";
            added.outlines = grid.names.iter().map(|name| simplified(outlines.get(name), grid.names.len())).collect();
        } else if grid.names.is_empty() {
            match Shape::of(&grid.positions, is_thinned) {
                Shape::Markers => {}
                Shape::Parallels => added.shape = "parallels",
                Shape::Rectangles(rectangles) => {
                    added.shape = "rectangles";
                    added.rectangles = Some(self.add_array(rectangles.into_iter()));
                }
            }
        }
        self.data.grids.push(added);
        self.data.grids.len() - 1
    }

    fn add_field(&mut self, variable: usize, choices: Vec<String>, grid: usize, values: &[f32], is_thinned: bool) {
        let name = self.data.variables[variable].name.as_str();
        let told = choices.iter().map(String::as_str).filter(|choice| !choice.is_empty());
        let title: Vec<_> = [name].into_iter().chain(told).chain(is_thinned.then_some("thinned")).collect();
        let title = title.join(", ");

        let range = [f32::min, f32::max].map(|extreme| values.iter().copied().fold(f32::NAN, extreme));
        let points = values.iter().filter(|value| !value.is_nan()).count();
        let values = self.add_array(values.iter().map(|value| value.to_bits()));
        self.data.fields.push(PageField { variable, choices, title, grid, values, points, range });
    }

    /// How many points of the opening field have a value.
    pub fn points(&self) -> usize {
        self.data.fields[self.data.opening_field].points
    }

    /// The variable and the coordinates of the opening field.
    pub fn title(&self) -> String {
        self.data.fields[self.data.opening_field].title.clone()
    }

    /// How many fields the page has.
    pub fn fields(&self) -> usize {
        self.data.fields.len()
    }

    /// Whether the table has more fields than fit on the page.
    pub fn is_partial(&self) -> bool {
        self.data.is_partial
    }

    /// Writes the page.
    pub fn write_html(&self, out: impl io::Write) -> io::Result<()> {
        page::write(out, &self.data, &self.arrays, &[include_str!("../web/cells.js"), include_str!("../web/field.js")])
    }
}

/// Reads these fields in one pass over the table.
fn read_points(search: &Search, keys: &[FieldKey]) -> Result<BTreeMap<FieldKey, Points>> {
    let mut fields: BTreeMap<_, _> = keys.iter().map(|key| (key.clone(), Points::default())).collect();
    if keys.is_empty() {
        return Ok(fields);
    }
    let variables = keys.iter().map(|key| search.variables[key.variable].name.as_str());
    let of_places = [LATITUDE, LONGITUDE, SITE_NAME, REGION_NAME, REGION_WEIGHT];
    let mut query = query_of(search.axes.names().chain(of_places).chain(variables));
    query.filters = search.axes.filters_for(keys.iter().map(|key| &key.layer));

    for batch in search.table.batches(&query)? {
        let batch = batch?;
        let rows = Rows::of(&batch);
        for (layer, indices) in search.axes.group(&rows)? {
            for (key, points) in fields.range_mut(FieldKey::all_in(layer)) {
                points.add(&rows, &search.variables[key.variable].name, &indices)?;
            }
        }
    }
    Ok(fields)
}

/// The rings of one of so many `regions`, with its share of the vertices that a page may have, to about 10 m.
fn simplified(rings: Option<&Vec<Vec<[f32; 2]>>>, regions: usize) -> Vec<Vec<[f64; 2]>> {
    const MOST_VERTICES: usize = 500_000;
    const FEWEST_IN_A_RING: usize = 8;
    let rings = rings.map_or(&[][..], Vec::as_slice);
    let step = rings.iter().map(Vec::len).sum::<usize>().div_ceil((MOST_VERTICES / regions).max(1));
    let rounded = |vertex: &[f32; 2]| vertex.map(|degrees| (f64::from(degrees) * 1e4).round() / 1e4);
    let thin = |ring: &Vec<[f32; 2]>| {
        ring.iter().step_by(step.min(ring.len() / FEWEST_IN_A_RING).max(1)).map(rounded).collect()
    };
    rings.iter().map(thin).collect()
}
