//! The stations of a dataset, month by month.

use std::io;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int8Type, Int32Type};
use serde::Serialize;
use table::{ColumnType, Result};

use crate::Table;
use crate::rows::{Rows, query_of};

const ID: &str = "station_file_id";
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
    /// Reads the tables `stations` and `monthly_rainfall`.
    pub fn read(stations: &dyn Table, monthly_rainfall: &dyn Table) -> Result<Self> {
        let mut map = Self { stations: Vec::new(), unlocated: 0 };
        let mut indices = foldhash::HashMap::default();
        for batch in stations.batches(&query_of([ID, "location_name", "station_number", "longitude", "latitude"]))? {
            map.add_stations(&Rows::of(&batch?), &mut indices)?;
        }
        let mut months = 0;
        for batch in monthly_rainfall.batches(&query_of([ID, "year", "month", "rainfall_in"]))? {
            map.add_values(&Rows::of(&batch?), &indices, &mut months)?;
        }
        Ok(map)
    }

    /// Also notes the index of each station under its id.
    fn add_stations(&mut self, rows: &Rows, indices: &mut foldhash::HashMap<String, usize>) -> Result<()> {
        let ids = rows.typed(ID, ColumnType::Text)?;
        let names = rows.typed("location_name", ColumnType::Text)?;
        let numbers = rows.typed("station_number", ColumnType::Text)?;
        let longitudes = rows.typed("longitude", ColumnType::Float64)?;
        let latitudes = rows.typed("latitude", ColumnType::Float64)?;
        let text = |texts: &dyn Array, row| texts.is_valid(row).then(|| texts.as_string::<i32>().value(row).to_owned());

        let positions = longitudes.as_primitive::<Float64Type>().iter().zip(latitudes.as_primitive::<Float64Type>());
        for (row, position) in positions.enumerate() {
            let (Some(id), (Some(longitude), Some(latitude))) = (text(&ids, row), position) else {
                self.unlocated += 1;
                continue;
            };
            let name = text(&names, row).unwrap_or(id.clone());
            let number = text(&numbers, row);
            indices.insert(id, self.stations.len());
            self.stations.push(Station { name, number, longitude, latitude, first: 0, inches: Vec::new() });
        }
        Ok(())
    }

    /// Also counts the `months` of all series.
    fn add_values(
        &mut self,
        rows: &Rows,
        indices: &foldhash::HashMap<String, usize>,
        months: &mut usize,
    ) -> Result<()> {
        let ids = rows.typed(ID, ColumnType::Text)?;
        let years = rows.typed("year", ColumnType::Int32)?;
        let months_of_year = rows.typed("month", ColumnType::Int8)?;
        let amounts = rows.typed("rainfall_in", ColumnType::Float64)?;

        let times = years.as_primitive::<Int32Type>().iter().zip(months_of_year.as_primitive::<Int8Type>());
        for row in ids.as_string::<i32>().iter().zip(times).zip(amounts.as_primitive::<Float64Type>()) {
            if let ((Some(id), (Some(year), Some(month))), Some(inches)) = row
                && let Some(&index) = indices.get(id)
            {
                *months += self.stations[index].set(month_index(year, month.into()), inches as f32)?;
            }
            if *months > MAX_PAGE_MONTHS {
                let cause = format!("the stations have more months than a map's limit of {MAX_PAGE_MONTHS}");
                return Err(io::Error::other(format!("{cause}; load fewer with --max_files")).into());
            }
        }
        Ok(())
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
        crate::page::write(out, &data, &[], &[include_str!("web/stations.js")])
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
        let index = (month - self.first) as usize;
        self.inches.resize(self.inches.len().max(index + 1), GAP);
        self.inches[index] = inches;
        Ok(self.inches.len() - before)
    }
}
