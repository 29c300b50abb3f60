//! Draws the stations of a dataset on a page.

use std::io::Write;
use std::path::Path;

use rainfall::Map;
use store::AtPath;

use crate::output::{file, place};
use crate::{Error, Result};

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
    if !page.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("html") || ending.eq_ignore_ascii_case("htm"))
    {
        return Err(Error::Usage(format!("the name of the page, {}, must end in .html", page.display())));
    }
    if !dataset.join("stations").is_dir() {
        let cause = format!("{} has no table of stations; make one with `weather-mv stations`", dataset.display());
        return Err(Error::Selection(cause));
    }
    let map = Map::read(dataset)?;
    let (months, (stations, unlocated)) = (map.months(), map.station_counts());
    let (Some(&(first, ..)), Some(&(last, ..))) = (months.first(), months.last()) else {
        return Err(Error::Selection(format!("no station in {} has both a position and a value", dataset.display())));
    };
    if let Some(year) = year.filter(|year| !(first..=last).contains(year)) {
        return Err(Error::Selection(format!("the stations have values from {first} to {last}, and none in {year}")));
    }
    let fitting = months.iter().filter(|it| year.unwrap_or(it.0) == it.0 && month.unwrap_or(it.1) == it.1);
    let fullest = fitting.copied().max_by_key(|&(.., count)| count);
    let (year, month, with_value) = fullest.unwrap_or((year.unwrap_or(first), month.unwrap_or(1), 0));

    let draft = file::new_draft(&place(page)?)?;
    draft.file().write_all(map.html(year, month).as_bytes()).at(page)?;
    file::publish(draft, true)?;
    Ok(MapSummary { year, month, stations, with_value, unlocated })
}
