//! One variable of a gridded table at one time and level.

use std::hash::BuildHasher;
use std::io;
use std::ops::Bound;

use arrow_array::cast::AsArray;
use arrow_array::types::Float32Type;
use arrow_array::{Array, Float32Array};
use base64::prelude::{BASE64_STANDARD, Engine};
use grids::Outlines;
use grids::columns::{LATITUDE, LONGITUDE, NUMBER, REGION_NAME, SITE_NAME, TIME, VALID_TIME};
use serde_json::json;
use table::{ColumnType, Filter, NamedField, Result, Role, Schema, Value};

use crate::Table;
use crate::rows::{Rows, query_of};

/// A page has no more points than this, which take 32 MB.
const MOST_POINTS: usize = 2_000_000;

/// Columns, each with its one value.
type Pinned = Vec<(String, Option<Value>)>;

/// Which field to draw. Of those that fit, it is the first in the table.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    /// Its `time` or its `valid_time`.
    pub time: Option<Value>,
    /// Its value in any column of levels.
    pub level: Option<f64>,
    /// Its values in the columns of these names.
    pub coordinates: Vec<(String, Value)>,
}

/// The points of a field that have a value and a position.
pub struct FieldMap {
    variable: NamedField,
    /// What sets it apart from the variable's other fields.
    pinned: Pinned,
    /// The longitude, the latitude and the value of each point.
    points: Vec<[f32; 3]>,
    /// One in so many points is kept.
    thinning: u64,
    /// If the points are regions, the name of each.
    names: Vec<String>,
    outlines: Outlines,
}

impl FieldMap {
    /// `None` if no value of the variable fits the choice. Regions that have `outlines` are drawn with those.
    pub fn read(
        table: &dyn Table,
        variable: &NamedField,
        choice: &Choice,
        outlines: &Outlines,
    ) -> Result<Option<Self>> {
        let Some(pinned) = find_field(table, &variable.name, choice)? else { return Ok(None) };
        let own = [LONGITUDE, LATITUDE, REGION_NAME, &variable.name];
        let mut query = query_of(own.into_iter().chain(pinned.iter().map(|(name, _)| name.as_str())));
        query.filters.extend(pinned.iter().map(|(name, value)| Filter::equal_to(name.as_str(), value.clone())));
        query.filters.push(has_a_value(&variable.name));

        let mut field = Self {
            variable: variable.clone(),
            pinned,
            points: Vec::new(),
            thinning: 1,
            names: Vec::new(),
            outlines: outlines.clone(),
        };
        for batch in table.batches(&query)? {
            field.add(&Rows::of(&batch?)?)?;
        }
        Ok(Some(field))
    }

    fn add(&mut self, rows: &Rows) -> Result<()> {
        let mut fits = vec![true; rows.count];
        for (name, value) in &self.pinned {
            keep_those_with(rows, name, value.as_ref(), &mut fits);
        }
        let numbers = [singles(rows, LONGITUDE)?, singles(rows, LATITUDE)?, singles(rows, &self.variable.name)?];
        let is_finite = |row: usize| numbers.iter().all(|column| column.is_valid(row) && column.value(row).is_finite());
        let drawn = (0..rows.count).filter(|&row| fits[row] && is_finite(row));
        if let Some(names) = rows.get(REGION_NAME).filter(|_| !self.outlines.is_empty()) {
            let name_of = |row: usize| Value::at(names, row).map(|name| name.to_string()).unwrap_or_default();
            self.names.extend(drawn.clone().map(name_of));
        }
        let points = drawn.map(|row| numbers.each_ref().map(|column| column.value(row)));
        self.points.extend(points.filter(|point| is_kept(point, self.thinning)));

        while self.points.len() > MOST_POINTS && self.names.is_empty() {
            self.thinning *= 2;
            self.points.retain(|point| is_kept(point, self.thinning));
        }
        Ok(())
    }

    /// How many points are drawn.
    pub fn points(&self) -> usize {
        self.points.len()
    }

    /// The variable, and its coordinates.
    pub fn title(&self) -> String {
        let pinned = self.pinned.iter().filter_map(|(name, value)| Some(format!("{name} {}", value.as_ref()?)));
        let thinned = (self.thinning > 1).then(|| format!("one point in {}", self.thinning));
        [self.variable.name.clone()].into_iter().chain(pinned).chain(thinned).collect::<Vec<_>>().join(", ")
    }

    /// Writes the page.
    pub fn write_html(&self, out: impl io::Write) -> io::Result<()> {
        let [longitudes, latitudes, values] = [0, 1, 2].map(|index| {
            BASE64_STANDARD.encode(self.points.iter().flat_map(|point| point[index].to_le_bytes()).collect::<Vec<_>>())
        });
        let region =
            |name: &String| json!({ "name": name, "rings": thinned(self.outlines.get(name), self.names.len()) });
        let data = json!({
            "title": self.title(),
            "label": self.variable.field.label(),
            "longitudes": longitudes,
            "latitudes": latitudes,
            "values": values,
            "regions": Vec::from_iter(self.names.iter().map(region)),
        });
        crate::page::write(out, include_str!("world.json"), &data, include_str!("field.js"))
    }
}

/// The rings of one of so many `regions`, with its share of the vertices that a page may have, to about 10 m.
fn thinned(rings: Option<&Vec<Vec<[f32; 2]>>>, regions: usize) -> Vec<Vec<[f64; 2]>> {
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

fn names_with(schema: &Schema, role: Role) -> impl Iterator<Item = &str> {
    schema.columns().iter().filter(move |column| column.field.role == role).map(|column| column.name.as_str())
}

fn has_a_value(column: &str) -> Filter {
    Filter { column: column.into(), ranges: vec![(Bound::Unbounded, Bound::Unbounded)], keeps_null: false }
}

/// The coordinates of the first field of `variable` that fits the choice.
fn find_field(table: &dyn Table, variable: &str, choice: &Choice) -> Result<Option<Pinned>> {
    let schema = table.schema();
    let levels: Vec<_> = names_with(schema, Role::Coordinate).filter(|name| *name != NUMBER).collect();
    let axes: Vec<_> = names_with(schema, Role::Time).chain(names_with(schema, Role::Coordinate)).collect();

    // A time may be in either of two columns, and a level in any column of levels.
    let in_any = |names: &[&str], value: Option<Value>| match value {
        Some(value) => names.iter().map(|&name| Some((name.to_owned(), value.clone()))).collect(),
        None => vec![None],
    };
    for time in in_any(&[TIME, VALID_TIME], choice.time.clone()) {
        for level in in_any(&levels, choice.level.map(Value::Number)) {
            let wanted: Vec<_> = choice.coordinates.iter().chain(&time).chain(&level).collect();
            let mut query = query_of(axes.iter().copied().chain([LATITUDE, LONGITUDE, variable]));
            query
                .filters
                .extend(wanted.iter().map(|(name, value)| Filter::equal_to(name.as_str(), Some(value.clone()))));
            query.filters.push(has_a_value(variable));
            for batch in table.batches(&query)? {
                let pinned = first_fit(&Rows::of(&batch?)?, variable, &axes, &levels, &wanted)?;
                let Some(pinned) = pinned else { continue };
                // A coordinate that turns out to be spatial is no level.
                if level.as_ref().is_none_or(|(column, _)| pinned.iter().any(|(name, _)| name == column)) {
                    return Ok(Some(pinned));
                }
                break;
            }
        }
    }
    Ok(None)
}

/// The `axes` of the first value in `rows` that has the `wanted` coordinates, without the `levels` that are spatial.
fn first_fit(
    rows: &Rows,
    variable: &str,
    axes: &[&str],
    levels: &[&str],
    wanted: &[&(String, Value)],
) -> Result<Option<Pinned>> {
    let position = [singles(rows, LATITUDE)?, singles(rows, LONGITUDE)?];
    let values = singles(rows, variable)?;
    let mut fits: Vec<_> = (0..rows.count).map(|row| position[0].is_valid(row) && values.is_valid(row)).collect();
    let Some(first_value) = fits.iter().position(|&fits| fits) else { return Ok(None) };
    for (name, value) in wanted {
        keep_those_with(rows, name, Some(value), &mut fits);
    }
    let Some(row) = fits.iter().position(|&fits| fits) else { return Ok(None) };

    let is_pinned = |name: &&&str| !levels.contains(name) || !is_spatial(rows, name, first_value, &position);
    let with_value = |name: &&str| ((*name).to_owned(), rows.get(name).and_then(|column| Value::at(column, row)));
    Ok(Some(axes.iter().filter(is_pinned).map(with_value).collect()))
}

/// Whether a coordinate tells places apart, as `x` or a station's name do, and not fields, as a level does.
///
/// It does if its value in this row leaves out at least half of the places.
fn is_spatial(rows: &Rows, name: &str, row: usize, position: &[Float32Array; 2]) -> bool {
    if name == SITE_NAME || name == REGION_NAME {
        return true;
    }
    let Some(column) = rows.get(name).filter(|column| column.is_valid(row)) else { return false };
    let mut is_same = vec![true; rows.count];
    keep_those_with(rows, name, Value::at(column, row).as_ref(), &mut is_same);
    let count_places = |is_counted: &dyn Fn(usize) -> bool| {
        let place = |row: usize| position.each_ref().map(|degrees| degrees.value(row).to_bits());
        (0..rows.count).filter(|&row| is_counted(row)).map(place).collect::<foldhash::HashSet<_>>().len()
    };
    is_same.contains(&false) && 2 * count_places(&|row| is_same[row]) <= count_places(&|row| column.is_valid(row))
}

/// Clears `fits` for each row in which the column has another value. A column that is absent is NULL.
fn keep_those_with(rows: &Rows, name: &str, value: Option<&Value>, fits: &mut [bool]) {
    let Some(column) = rows.get(name) else {
        if value.is_some() {
            fits.fill(false);
        }
        return;
    };
    let data = column.to_data();
    let bytes = |row: usize| match column.data_type().primitive_width() {
        Some(width) => &data.buffers()[0][(data.offset() + row) * width..][..width],
        None => column.as_string::<i32>().value(row).as_bytes(),
    };
    // Comparing values is slow, and a coordinate has few different ones.
    let mut known = foldhash::HashMap::default();
    for (row, fits) in fits.iter_mut().enumerate() {
        *fits &= if column.is_valid(row) {
            *known.entry(bytes(row)).or_insert_with(|| Value::at(column, row).as_ref() == value)
        } else {
            value.is_none()
        };
    }
}

fn singles(rows: &Rows, name: &str) -> Result<Float32Array> {
    Ok(rows.typed(name, ColumnType::Float32)?.as_primitive::<Float32Type>().clone())
}

/// Points are thinned at random, because every second one of a grid would leave stripes.
fn is_kept(point: &[f32; 3], thinning: u64) -> bool {
    thinning == 1 || foldhash::quality::FixedState::default().hash_one(point.map(f32::to_bits)).is_multiple_of(thinning)
}
