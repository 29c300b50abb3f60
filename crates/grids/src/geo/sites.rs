//! A list of named places, as people keep it in a spreadsheet.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::InvalidOption;

const NAMES: [&str; 9] = ["name", "sitename", "stationname", "site", "station", "location", "place", "city", "id"];
const LATITUDES: [&str; 2] = ["latitude", "lat"];
const LONGITUDES: [&str; 4] = ["longitude", "lon", "long", "lng"];

/// A place whose nearest grid point is loaded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Site {
    pub(super) name: Arc<str>,
    pub(super) latitude: f64,
    pub(super) longitude: f64,
}

impl Site {
    /// A site at these degrees north and east.
    pub fn new(name: &str, latitude: f64, longitude: f64) -> Result<Self, InvalidOption> {
        if !(latitude.abs() <= 90.0 && longitude.abs() <= 360.0) {
            return Err(InvalidOption(format!(
                "{name} is at latitude {latitude} and longitude {longitude}, which is off the Earth"
            )));
        }
        Ok(Self { name: name.into(), latitude, longitude })
    }

    /// Reads CSV with the columns name, latitude and longitude: in any order under a header, else in that one.
    pub fn from_csv(bytes: &[u8]) -> Result<Vec<Self>, InvalidOption> {
        let text = store::decode_text(bytes).map_err(|cause| InvalidOption(cause.to_string()))?;
        let tables = [b',', b';', b'\t', b'|'].map(|separator| rows(&text, separator));
        let with_header = tables.iter().find_map(|rows| {
            rows.iter().enumerate().find_map(|(place, (_, cells))| Some((&rows[place + 1..], header(cells)?)))
        });
        let is_site = |(_, cells): &Row| cells.len() == 3 && site(cells, [0, 1, 2]).is_ok();
        let without =
            || tables.iter().find(|rows| rows.first().is_some_and(is_site)).map(|rows| (&rows[..], [0, 1, 2]));
        let (rows, columns) = with_header.or_else(without).filter(|(rows, _)| !rows.is_empty()).ok_or_else(|| {
            InvalidOption(
                "expected a header with name, latitude (north) and longitude (east), and a row for each site"
                    .to_owned(),
            )
        })?;
        rows.iter()
            .map(|(line, cells)| site(cells, columns).map_err(|cause| InvalidOption(format!("line {line}: {cause}"))))
            .collect()
    }
}

/// The number of a line, and its cells up to the last that is not empty.
type Row = (u64, Vec<String>);

fn rows(text: &str, separator: u8) -> Vec<Row> {
    let mut builder = csv::ReaderBuilder::new();
    let reader = builder
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(text.as_bytes());
    let row = |record: csv::StringRecord| {
        let length = record.iter().collect::<Vec<_>>().iter().rposition(|cell| !cell.is_empty())? + 1;
        let cells = record.iter().take(length).map(|cell| cell.trim_matches('"').to_owned());
        Some((record.position()?.line(), cells.collect()))
    };
    reader.into_records().flatten().filter_map(row).collect()
}

/// The places of the name, the latitude and the longitude. `Latitude (°N)` counts as `latitude`.
fn header(cells: &[String]) -> Option<[usize; 3]> {
    let word = |cell: &String| -> String {
        cell.split(['(', '['])
            .next()
            .unwrap_or_default()
            .chars()
            .filter(char::is_ascii_alphabetic)
            .collect::<String>()
            .to_lowercase()
    };
    let words: Vec<_> = cells.iter().map(word).collect();
    let find = |names: &[&str]| names.iter().find_map(|name| words.iter().position(|word| word == name));
    let (latitude, longitude) = (find(&LATITUDES)?, find(&LONGITUDES)?);
    let name = find(&NAMES).or_else(|| {
        (0..words.len()).find(|&place| place != latitude && place != longitude && !words[place].is_empty())
    })?;
    // Degrees west or south in a header would turn the signs round.
    let is_turned = |place: usize| {
        ["°W", "°S", "(W)", "(S)", "WEST", "SOUTH"].iter().any(|word| cells[place].to_uppercase().contains(word))
    };
    (!is_turned(latitude) && !is_turned(longitude)).then_some([name, latitude, longitude])
}

fn site(cells: &[String], [name, latitude, longitude]: [usize; 3]) -> Result<Site, InvalidOption> {
    let cell = |place: usize| cells.get(place).map_or("", String::as_str);
    if cell(name).is_empty() {
        return Err(InvalidOption("the site has no name".to_owned()));
    }
    Site::new(cell(name), degrees(cell(latitude), ['N', 'S'])?, degrees(cell(longitude), ['E', 'W'])?)
}

/// Reads `-0.12`, `-0,12` or `0.12° W`.
fn degrees(text: &str, [positive, negative]: [char; 2]) -> Result<f64, InvalidOption> {
    let plain = text.to_uppercase().replace(',', ".").replace('−', "-");
    let number = plain.trim_matches([positive, negative, '°', ' ']).parse::<f64>().ok();
    let number = number.filter(|number| number.is_finite() && !(plain.contains(negative) && plain.contains('-')));
    let sign = if plain.contains(negative) { -1.0 } else { 1.0 };
    number.map(|number| sign * number).ok_or_else(|| InvalidOption(format!("{text:?} is not a number of degrees")))
}
