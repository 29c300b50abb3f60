//! Draws the stations or a field of an output on a page.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use map::{Choice, FieldMap, Stations};
use store::AtPath;
use table::{Batch, ColumnType, NamedField, Query, Role, Schema, SourceError, Value};

use super::loaded::{Loaded, LoadedTable, WEATHER};
use super::superseded::{self, RowGroup};
use crate::output::file;
use crate::paths::location;
use crate::scan::Scan;
use crate::scan::parquet::ParquetScan;
use crate::{Error, Result, suggestions};

/// The rows of a table that no later load has superseded.
struct CurrentRows<'a> {
    table: &'a LoadedTable,
    /// The current rows of the row groups that may have others too.
    rows_of_groups: Arc<HashMap<RowGroup, Vec<Range<usize>>>>,
}

impl<'a> CurrentRows<'a> {
    fn of(table: &'a LoadedTable) -> Result<Self> {
        let rows_of_groups = superseded::current_rows(&table.files.parts, &table.files.versioned)?;
        Ok(Self { table, rows_of_groups: Arc::new(rows_of_groups) })
    }
}

impl map::Table for CurrentRows<'_> {
    fn schema(&self) -> &Schema {
        &self.table.schema
    }

    fn batches(&self, query: &Query) -> map::Result<map::Batches> {
        let failed = |error: Error| table::Error::Source(SourceError::from(error));
        let scan = ParquetScan::new(self.table.files.parts.clone(), self.table.schema.clone());
        let ranges = scan.splits(query).map_err(failed)?;

        // The scan gives one chunk for each row group.
        let groups = ranges.clone().into_iter().flat_map(|range| range.splits.map(move |group| (range.source, group)));
        let rows_of_groups = self.rows_of_groups.clone();
        let batches = scan.read(ranges, query).zip(groups).map(move |(chunk, group)| {
            let batch = chunk.map_err(failed)?.tables.into_iter().flatten().next().unwrap_or_else(|| Batch::new(0));
            match rows_of_groups.get(&group) {
                None => Ok(batch),
                Some(rows) if rows.is_empty() => Ok(Batch::new(0)),
                Some(rows) => Ok(batch.split(std::slice::from_ref(rows))?.remove(0)),
            }
        });
        Ok(Box::new(batches))
    }
}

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
    check(dataset, page)?;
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
    /// The variable, and its coordinates.
    pub title: String,
    /// The points on the map.
    pub points: usize,
}

/// Writes an HTML `page` with one field of a gridded load, and replaces any that is there.
///
/// Without a `variable`, it is the first that has values there. A text in the choice is read as the type of its column.
pub fn draw_field(dataset: &Path, variable: Option<&str>, choice: &Choice, page: &Path) -> Result<FieldSummary> {
    check(dataset, page)?;
    let loaded = Loaded::open(dataset)?;
    let table = loaded.table(WEATHER).ok_or_else(|| lacks(dataset, "gridded table, and no table of stations"))?;
    let columns = table.schema.columns();
    let is_drawable =
        |column: &&NamedField| column.field.role == Role::Variable && column.field.kind.arrow().is_numeric();
    let variables: Vec<_> = columns.iter().filter(is_drawable).collect();
    let wanted: Vec<_> = variables.iter().filter(|column| variable.is_none_or(|name| column.name == name)).collect();
    let name = variable.unwrap_or("any variable");
    if wanted.is_empty() {
        let known: Vec<_> = variables.iter().map(|column| column.name.as_str()).collect();
        return Err(lacks(dataset, &suggestions::unknown_variables(&[name.to_owned()], &known)));
    }
    if !columns.iter().any(|column| column.name == grids::columns::LATITUDE) {
        return Err(lacks(dataset, "latitudes and longitudes"));
    }

    let choice = with_typed_coordinates(choice, columns, dataset)?;
    let rows = CurrentRows::of(table)?;
    let outlines = table.regions.iter().filter_map(grids::Regions::outlines).flatten().collect();
    for variable in wanted {
        if let Some(field) =
            FieldMap::read(&rows, variable, &choice, &outlines).map_err(|cause| unreadable(dataset, cause))?
        {
            write(page, |file| field.write_html(file))?;
            return Ok(FieldSummary { title: field.title(), points: field.points() });
        }
    }
    Err(lacks(dataset, &format!("value of {name} at that time and level")))
}

fn with_typed_coordinates(choice: &Choice, columns: &[NamedField], dataset: &Path) -> Result<Choice> {
    let mut choice = choice.clone();
    for (name, value) in &mut choice.coordinates {
        let column = columns.iter().find(|column| column.name == *name && column.field.role <= Role::Coordinate);
        let column = column.ok_or_else(|| lacks(dataset, &format!("coordinate {name}")))?;
        let Value::Text(text) = &*value else { continue };
        *value = match column.field.kind {
            ColumnType::Text => continue,
            ColumnType::Timestamp | ColumnType::Date => Value::Time(grids::parse_time(text)?),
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

fn check(dataset: &Path, page: &Path) -> Result<()> {
    if location(dataset)?.uri().is_some() {
        return Err(Error::Usage(format!("copy {} to this machine to draw it", dataset.display())));
    }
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
