//! The stations of a dataset, month by month.

use std::fs::File;
use std::io;
use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int8Type, Int32Type};
use arrow_array::{Array, RecordBatch};
use rainfall::{Kind, Table};
use serde::Serialize;
use store::AtPath;
use table::{NamedField, Reader};

/// Stands in a series for a month without a value.
const GAP: f32 = -1.0;
/// The longest series, which keeps a wrong year from filling the memory.
const MAX_MONTHS: i32 = 12 * 1000;
/// The months of all stations together, which make a page of about 200 MB. Browsers do not open much more.
const MAX_PAGE_MONTHS: usize = 40_000_000;

/// The stations that have a position, with all their monthly values.
pub struct Stations {
    stations: Vec<Station>,
    unlocated: usize,
}

#[derive(Serialize)]
struct Station {
    name: String,
    number: Option<String>,
    longitude: f64,
    latitude: f64,
    /// The month of the first value, counted from January of the year 0.
    first: i32,
    inches: Vec<f32>,
}

impl Stations {
    /// Reads the folder that a load of stations has written.
    pub fn read(dataset: &Path) -> store::Result<Self> {
        let (mut map, mut places) = (Self { stations: Vec::new(), unlocated: 0 }, foldhash::HashMap::default());
        each_batch(dataset, &Kind::Stations.tables()[0], |batch| {
            let text = |name, row| {
                Some(batch[name].as_string::<i32>()).filter(|it| it.is_valid(row)).map(|it| it.value(row).to_owned())
            };
            let degrees = |name| batch[name].as_primitive::<Float64Type>().iter();
            for (row, position) in degrees("longitude").zip(degrees("latitude")).enumerate() {
                let (Some(id), (Some(longitude), Some(latitude))) = (text("station_file_id", row), position) else {
                    map.unlocated += 1;
                    continue;
                };
                let (name, number) = (text("location_name", row).unwrap_or(id.clone()), text("station_number", row));
                places.insert(id, map.stations.len());
                map.stations.push(Station { name, number, longitude, latitude, first: 0, inches: Vec::new() });
            }
            Ok(())
        })?;
        let mut months = 0;
        each_batch(dataset, &Kind::Stations.tables()[1], |batch| {
            let ids = batch["station_file_id"].as_string::<i32>().iter();
            let times = batch["year"].as_primitive::<Int32Type>().iter().zip(batch["month"].as_primitive::<Int8Type>());
            for row in ids.zip(times).zip(batch["rainfall_in"].as_primitive::<Float64Type>()) {
                if let ((Some(id), (Some(year), Some(month))), Some(inches)) = row
                    && let Some(&place) = places.get(id)
                {
                    months += map.stations[place].set(month_index(year, month.into()), inches as f32)?;
                }
                if months > MAX_PAGE_MONTHS {
                    let cause = format!("the stations have more months than a map's limit of {MAX_PAGE_MONTHS}");
                    return Err(io::Error::other(format!("{cause}; load fewer with --max_files")));
                }
            }
            Ok(())
        })?;
        Ok(map)
    }

    /// The number of stations that are on the map, and of those that have no position.
    pub fn station_counts(&self) -> (usize, usize) {
        (self.stations.len(), self.unlocated)
    }

    /// Each year and month that some station has a value for, in order, with the number of those stations.
    pub fn months(&self) -> Vec<(i32, i32, usize)> {
        let mut counts = foldhash::HashMap::<i32, usize>::default();
        for station in &self.stations {
            for (month, _) in (station.first..).zip(&station.inches).filter(|(_, inches)| **inches != GAP) {
                *counts.entry(month).or_default() += 1;
            }
        }
        let mut months: Vec<_> = counts.into_iter().map(|(month, count)| (month / 12, month % 12 + 1, count)).collect();
        months.sort();
        months
    }

    /// Writes the page, which opens at this month.
    pub fn write_html(&self, out: impl io::Write, year: i32, month: i32) -> io::Result<()> {
        #[derive(Serialize)]
        struct Data<'a> {
            shown: i32,
            stations: &'a [Station],
        }
        let data = Data { shown: month_index(year, month), stations: &self.stations };
        crate::page::write(out, include_str!("british-isles.json"), &data, include_str!("stations.js"))
    }
}

fn month_index(year: i32, month: i32) -> i32 {
    year.clamp(0, 9999) * 12 + month - 1
}

impl Station {
    /// Returns by how many months the series has grown.
    fn set(&mut self, month: i32, inches: f32) -> io::Result<usize> {
        let before = self.inches.len();
        let first = if self.inches.is_empty() { month } else { self.first };
        if (month - first).abs() > MAX_MONTHS {
            return Err(io::Error::other(format!("the values of {} span more than 1,000 years", self.name)));
        }
        self.first = first.min(month);
        self.inches.splice(..0, std::iter::repeat_n(GAP, (first - self.first) as usize));
        let place = (month - self.first) as usize;
        self.inches.resize(self.inches.len().max(place + 1), GAP);
        self.inches[place] = inches;
        Ok(self.inches.len() - before)
    }
}

/// Reads the parts of a table, having checked the types of its columns.
fn each_batch(
    dataset: &Path,
    table: &Table,
    mut visit: impl FnMut(&RecordBatch) -> io::Result<()>,
) -> store::Result<()> {
    let folder = dataset.join(table.name);
    for part in store::files_below(&folder, &|name| name.ends_with(".parquet") && !name.starts_with('.'), &|_| true)? {
        let path = folder.join(part);
        let mut read = || {
            let reader = Reader::of(File::open(&path)?)?;
            for NamedField { name, field } in table.schema().columns() {
                if reader.schema().field_with_name(name).ok().is_none_or(|it| *it.data_type() != field.kind.arrow()) {
                    return Err(table::Error::Mismatch(format!("it has no column {name} of type {}", field.kind)));
                }
            }
            (0..reader.row_groups())
                .try_for_each(|group| reader.batches(group)?.try_for_each(|batch| Ok(visit(&batch?)?)))
        };
        read().map_err(io::Error::other).at(&path)?;
    }
    Ok(())
}
