//! Draws the stations of an output, or the fields of an output or of gridded files, on a page.

use std::fs::File;
use std::io;
use std::path::Path;

use grids::Outlines;
use grids::columns::{LATITUDE, NUMBER, STEP, TIME, VALID_TIME};
use map::{Choice, FieldMap, Stations};
use store::AtPath;
use table::{ColumnType, NamedField, Role, Value};

use super::loaded::{Loaded, WEATHER};
use super::map_rows::{CurrentRows, RowsOfFiles};
use crate::output::file;
use crate::paths::location;
use crate::{Error, Notice, Read, Result, suggestions, threads};

/// A message lists up to this many values of a coordinate.
const LISTED_VALUES: usize = 60;

/// What [`draw_map`] has drawn.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MapSummary {
    /// The year that the page opens at.
    pub year: i32,
    /// The month that it opens at, from 1.
    pub month: i32,
    /// The stations on the map.
    pub stations: usize,
    /// How many of them have a value in that month.
    pub with_value: usize,
    /// The stations that have no position, and so are left out.
    pub unlocated: usize,
}

/// Writes an HTML `page` with every month of the stations in `dataset`, and replaces any that is there.
///
/// It opens at `year` and `month`. Where one is not given, it is that with the most values.
pub fn draw_map(dataset: &Path, year: Option<i32>, month: Option<i32>, page: &Path) -> Result<MapSummary> {
    if month.is_some_and(|month| !(1..=12).contains(&month)) {
        return Err(Error::Usage("the month must be from 1 to 12".to_owned()));
    }
    check_name(page)?;
    check_is_local(dataset)?;
    let loaded = Loaded::find(dataset)?;
    let tables = loaded.as_ref().and_then(|loaded| loaded.table("stations").zip(loaded.table("monthly_rainfall")));
    let Some((stations, monthly)) = tables else {
        let cause = format!("{} has no table of stations; make one with `weather-mv stations`", dataset.display());
        return Err(Error::Selection(cause));
    };
    let map = Stations::read(&CurrentRows::of(stations)?, &CurrentRows::of(monthly)?)
        .map_err(|cause| unreadable(dataset, cause))?;
    let months = map.months();
    let (stations, unlocated) = map.station_counts();
    let (Some(&(first, ..)), Some(&(last, ..))) = (months.first(), months.last()) else {
        return Err(Error::Selection(format!("no station in {} has both a position and a value", dataset.display())));
    };
    if let Some(year) = year.filter(|year| !(first..=last).contains(year)) {
        return Err(Error::Selection(format!("the stations have values from {first} to {last}, and none in {year}")));
    }
    let fitting = months.iter().filter(|&&(own_year, own_month, _)| {
        year.is_none_or(|year| year == own_year) && month.is_none_or(|month| month == own_month)
    });
    let fullest = fitting.copied().max_by_key(|&(.., count)| count);
    let (year, month, with_value) = fullest.unwrap_or((year.unwrap_or(first), month.unwrap_or(1), 0));

    write(page, |file| map.write_html(file, year, month))?;
    Ok(MapSummary { year, month, stations, with_value, unlocated })
}

/// What [`draw_field`] has drawn.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FieldSummary {
    /// The variable and the coordinates of the field that the page opens at.
    pub title: String,
    /// The points of that field.
    pub points: usize,
    /// The fields on the page.
    pub fields: usize,
    /// Whether there are more fields than fit on it.
    pub is_partial: bool,
    /// The gridded files that could not be read, each with the cause.
    pub rejected: Vec<Notice>,
}

/// Writes an HTML `page` with the fields of a gridded load or of gridded files, and replaces any that is there.
///
/// It opens at the `variable`, or else at the first that has values there. A text in the choice is read as the type of
/// its column.
pub fn draw_field(dataset: &Path, variable: Option<&str>, choice: &Choice, page: &Path) -> Result<FieldSummary> {
    check_name(page)?;
    let input = dataset.to_string_lossy();
    let loaded = if store::is_web(&input) { None } else { Loaded::find(dataset)? };
    let request = FieldRequest { dataset, variable, choice, page };

    let Some(loaded) = loaded.filter(|loaded| !loaded.tables.is_empty()) else {
        let files = Read::new([input]).open(&|_| {})?;
        let rejected = files.summary().rejected.clone();
        if let Some(first) = rejected.first().filter(|_| files.summary().files_loaded == 0) {
            return Err(Error::Selection(format!("no file can be drawn; {first}")));
        }
        let summary = threads::in_pool(None, || request.draw(&RowsOfFiles(files.scan()), &Outlines::new()))?;
        return Ok(FieldSummary { rejected, ..summary });
    };
    check_is_local(dataset)?;
    let table = loaded.table(WEATHER).ok_or_else(|| lacks(dataset, "gridded table, and no table of stations"))?;
    let outlines = table.regions.iter().filter_map(grids::Regions::outlines).flatten().collect();
    request.draw(&CurrentRows::of(table)?, &outlines)
}

/// The arguments of [`draw_field`].
struct FieldRequest<'a> {
    dataset: &'a Path,
    variable: Option<&'a str>,
    choice: &'a Choice,
    page: &'a Path,
}

impl FieldRequest<'_> {
    fn draw(&self, table: &dyn map::Table, outlines: &Outlines) -> Result<FieldSummary> {
        let Self { dataset, variable, choice, page } = *self;
        let columns = table.schema().columns();
        let is_drawable = |column: &&NamedField| {
            let is_period = column.name.strip_suffix("_period").is_some_and(|it| table.schema().named(it).is_some());
            let is_left_out = is_period && variable != Some(&column.name);
            column.field.role == Role::Variable && column.field.kind.arrow().is_numeric() && !is_left_out
        };
        let variables: Vec<_> = columns.iter().filter(is_drawable).collect();
        let mut wanted = variables.clone();
        wanted.retain(|column| variable.is_none_or(|name| column.name == name));

        let name = variable.unwrap_or("any variable");
        if wanted.is_empty() {
            let known: Vec<_> = variables.iter().map(|column| column.name.as_str()).collect();
            return Err(lacks(dataset, &suggestions::unknown_variables(&[name.to_owned()], &known)));
        }
        if !columns.iter().any(|column| column.name == LATITUDE) {
            return Err(lacks(dataset, "latitudes and longitudes"));
        }

        let choice = with_typed_coordinates(choice, columns, dataset)?;
        let map = FieldMap::read(table, &variables, &wanted, &choice, outlines);
        let Some(map) = map.map_err(|cause| unreadable(dataset, cause))? else {
            let values = map::values_of(table, &wanted).map_err(|cause| unreadable(dataset, cause))?;
            let is_chosen = |name: &str| match name {
                _ if choice.coordinates.iter().any(|(chosen, _)| chosen == name) => true,
                TIME | VALID_TIME => choice.time.is_some(),
                _ => choice.level.is_some() && name != STEP && name != NUMBER,
            };
            let chosen = values.into_iter().filter(|(name, values)| is_chosen(name) && !values.is_empty());
            let lists: String =
                chosen.map(|(name, values)| format!("; its {name} is {}", listed(&name, values))).collect();
            return Err(lacks(dataset, &format!("value of {name} there{lists}")));
        };

        write(page, |file| map.write_html(file))?;
        let (title, points) = (map.title(), map.points());
        Ok(FieldSummary { title, points, fields: map.fields(), is_partial: map.is_partial(), rejected: Vec::new() })
    }
}

/// The values of a coordinate, as the flags take them.
fn listed(name: &str, values: impl IntoIterator<Item = Value>) -> String {
    let spelled = |value: Value| match value {
        Value::Number(seconds) if name == STEP => format!("{}h", seconds / 3600.0),
        other => other.to_string(),
    };
    let mut words: Vec<_> = values.into_iter().map(spelled).collect();
    let last = words.pop().unwrap_or_default();
    if words.len() >= LISTED_VALUES {
        words.splice(3.., ["…".to_owned()]);
    }
    if words.is_empty() { last } else { format!("{} or {last}", words.join(", ")) }
}

fn with_typed_coordinates(choice: &Choice, columns: &[NamedField], dataset: &Path) -> Result<Choice> {
    let mut choice = choice.clone();
    for (name, value) in &mut choice.coordinates {
        let column = columns.iter().find(|column| column.name == *name && column.field.role <= Role::Coordinate);
        let Some(column) = column else {
            let coordinates = columns.iter().filter(|column| column.field.role <= Role::Coordinate);
            let known: Vec<_> = coordinates.map(|column| column.name.as_str()).collect();
            return Err(lacks(dataset, &format!("coordinate {name}; its coordinates are {}", known.join(", "))));
        };
        let Value::Text(text) = &*value else { continue };
        *value = match column.field.kind {
            ColumnType::Text => continue,
            ColumnType::Timestamp | ColumnType::Date => Value::Time(grids::parse_time(text)?),
            _ if name == STEP
                && let Some(hours) = text.strip_suffix('h').and_then(|it| it.parse::<f64>().ok()) =>
            {
                Value::Number(hours * 3600.0)
            }
            _ => {
                Value::Number(text.parse().map_err(|_| Error::Usage(format!("{name} is a number, and not {text:?}")))?)
            }
        };
    }
    Ok(choice)
}

fn lacks(dataset: &Path, what: &str) -> Error {
    Error::Selection(format!("{} has no {what}", dataset.display()))
}

fn unreadable(dataset: &Path, cause: table::Error) -> Error {
    Error::decoding(&dataset.to_string_lossy(), cause)
}

fn check_is_local(dataset: &Path) -> Result<()> {
    if location(dataset)?.uri().is_some() {
        return Err(Error::Usage(format!("copy {} to this machine to draw it", dataset.display())));
    }
    Ok(())
}

fn check_name(page: &Path) -> Result<()> {
    if !page.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("html") || ending.eq_ignore_ascii_case("htm"))
    {
        return Err(Error::Usage(format!("the name of the page, {}, must end in .html", page.display())));
    }
    Ok(())
}

fn write(page: &Path, fill: impl FnOnce(&File) -> io::Result<()>) -> Result<()> {
    let temp_file = file::temp_file_for(&location(page)?)?;
    fill(temp_file.file()).at(page)?;
    file::publish(temp_file, true)
}
