//! A page that shows the stations of a dataset month by month, and needs no network.

use std::fs::File;
use std::io;
use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int8Type, Int32Type};
use arrow_array::{Array, RecordBatch};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde::Serialize;
use store::AtPath;

use crate::Table;
use crate::stations::TABLES;

/// Stands in a series for a month without a value.
const GAP: f64 = -1.0;
/// The longest series, which keeps a wrong year from filling the memory.
const MAX_MONTHS: i32 = 12 * 1000;

/// The stations that have a position, with all their monthly values.
pub struct Map {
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
    inches: Vec<f64>,
}

impl Map {
    /// Reads the folder that a load of stations has written.
    pub fn read(dataset: &Path) -> store::Result<Self> {
        let (mut map, mut places) = (Self { stations: Vec::new(), unlocated: 0 }, foldhash::HashMap::default());
        each_batch(dataset, &TABLES[0], |batch| {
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
        each_batch(dataset, &TABLES[1], |batch| {
            let ids = batch["station_file_id"].as_string::<i32>().iter();
            let times = batch["year"].as_primitive::<Int32Type>().iter().zip(batch["month"].as_primitive::<Int8Type>());
            for row in ids.zip(times).zip(batch["rainfall_in"].as_primitive::<Float64Type>()) {
                if let ((Some(id), (Some(year), Some(month))), Some(inches)) = row
                    && let Some(&place) = places.get(id)
                {
                    map.stations[place].set(month_index(year, month.into()), inches)?;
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

    /// The page, which opens at this month.
    pub fn html(&self, year: i32, month: i32) -> String {
        #[derive(Serialize)]
        struct Data<'a> {
            shown: i32,
            stations: &'a [Station],
        }
        let data = serde_json::to_string(&Data { shown: month_index(year, month), stations: &self.stations });
        // The library follows its own script with MathJax, which is of no use here.
        let scripts = plotly::Plot::offline_js_sources();
        [
            include_str!("page.html"),
            scripts.split_inclusive("</script>").next().unwrap_or_default(),
            "\n<script id=\"coastline\" type=\"application/json\">",
            include_str!("coastline.json"),
            "</script>\n<script id=\"data\" type=\"application/json\">",
            // Without `<`, no name can end the script.
            &data.expect("all keys are text").replace('<', "\\u003c"),
            "</script>\n<script>\n",
            include_str!("page.js"),
            "</script>\n",
        ]
        .concat()
    }
}

fn month_index(year: i32, month: i32) -> i32 {
    year.clamp(0, 9999) * 12 + month - 1
}

impl Station {
    fn set(&mut self, month: i32, inches: f64) -> io::Result<()> {
        let first = if self.inches.is_empty() { month } else { self.first };
        if (month - first).abs() > MAX_MONTHS {
            return Err(io::Error::other(format!("the values of {} span more than 1,000 years", self.name)));
        }
        self.first = first.min(month);
        self.inches.splice(..0, std::iter::repeat_n(GAP, (first - self.first) as usize));
        let place = (month - self.first) as usize;
        self.inches.resize(self.inches.len().max(place + 1), GAP);
        self.inches[place] = inches;
        Ok(())
    }
}

/// Reads the parts of a table, having checked the types of its columns.
fn each_batch(
    dataset: &Path,
    table: &Table,
    mut visit: impl FnMut(&RecordBatch) -> io::Result<()>,
) -> store::Result<()> {
    let folder = dataset.join(table.name);
    for part in store::files_below(&folder, &|name| name.ends_with(".parquet"), &|_| false)? {
        let path = folder.join(part);
        let mut read = || {
            for batch in
                ParquetRecordBatchReaderBuilder::try_new(File::open(&path)?)?.with_batch_size(1 << 16).build()?
            {
                let batch = batch.map_err(io::Error::other)?;
                for (name, kind) in table.columns {
                    if batch.column_by_name(name).is_none_or(|column| *column.data_type() != kind.arrow()) {
                        return Err(io::Error::other(format!("it has no column {name} of type {kind}")));
                    }
                }
                visit(&batch)?;
            }
            Ok(())
        };
        read().at(&path)?;
    }
    Ok(())
}
