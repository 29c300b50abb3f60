//! Which part of each file to load.

use jiff::civil::Time;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{Area, Geometry, InvalidOption, ReadOptions, Site};

/// Which variables, places and times to load, and in what form. The default is everything.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Selection {
    /// Variables or coordinates, by column name or GRIB short name. None means all.
    pub variables: Vec<String>,
    /// Where.
    pub area: Option<Area>,
    /// If there are any, only the point that is nearest to each.
    pub sites: Vec<Site>,
    /// When.
    pub dates: Dates,
    /// How files are read.
    pub options: ReadOptions,
    /// Which shapes each row gets.
    pub geometry: Geometry,
    /// Where the levels of GRIB fields go.
    pub grib_layout: GribLayout,
    /// The absolute path of a file with the positions of an unstructured GRIB grid.
    pub grid_file: Option<String>,
    /// The GeoTIFF tag that holds `time`.
    pub start_time_tag: Option<String>,
    /// The GeoTIFF tag that holds `valid_time`.
    pub end_time_tag: Option<String>,
}

impl Selection {
    /// Whether it takes every value of every file.
    pub fn takes_everything(&self) -> bool {
        let ReadOptions { filter_by_keys, group, drop_variables, .. } = &self.options;
        let takes_all_fields = self.variables.is_empty() && filter_by_keys.is_empty() && drop_variables.is_empty();
        takes_all_fields && group.is_none() && self.area.is_none() && self.sites.is_empty() && !self.dates.is_limited()
    }
}

/// Where the levels of GRIB fields go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum GribLayout {
    /// Into rows: `t` where `isobaricInhPa = 500`.
    #[default]
    Levels,
    /// Into the names of columns: `isobaricInhPa_500_instant_t`.
    Wide,
}

/// A range of `time` that includes both ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dates {
    /// The earliest time, if there is a limit.
    pub start: Option<Timestamp>,
    /// The latest time, if there is a limit.
    pub end: Option<Timestamp>,
}

impl Dates {
    /// The range between two times as [`parse_time`] reads them. A bare `end` date includes its whole day.
    pub fn parse(start: Option<&str>, end: Option<&str>) -> Result<Self, InvalidOption> {
        let last_microsecond = Time::constant(23, 59, 59, 999_999_000);
        let end = end.map(|text| parse_with_default(text, last_microsecond)).transpose()?;
        match (start.map(parse_time).transpose()?, end) {
            (Some(start), Some(end)) if start > end => {
                Err(InvalidOption(format!("the start date {start} is after the end date {end}")))
            }
            (start, end) => Ok(Self { start, end }),
        }
    }

    pub(crate) fn is_limited(&self) -> bool {
        *self != Self::default()
    }

    pub(crate) fn contains(&self, micros: i64) -> bool {
        self.start.is_none_or(|start| start.as_microsecond() <= micros)
            && self.end.is_none_or(|end| micros <= end.as_microsecond())
    }
}

/// Reads an ISO 8601 date or time, to the microsecond. Without an offset it is UTC.
pub fn parse_time(text: &str) -> Result<Timestamp, InvalidOption> {
    parse_with_default(text, Time::midnight())
}

fn parse_with_default(text: &str, default: Time) -> Result<Timestamp, InvalidOption> {
    let parse = || {
        let plain = text.trim().trim_end_matches("UTC").trim_end().replace(" +", "+").replace(" -", "-");
        let pieces = Pieces::parse(&plain).ok().filter(|pieces| pieces.time_zone_annotation().is_none())?;
        let offset = pieces.to_numeric_offset().unwrap_or(Offset::UTC);
        let time = offset.to_timestamp(pieces.date().to_datetime(pieces.time().unwrap_or(default))).ok()?;
        time.checked_sub(SignedDuration::from_nanos(time.subsec_nanosecond().rem_euclid(1000).into())).ok()
    };
    parse().ok_or_else(|| {
        InvalidOption(format!("{text:?} is not a date; write it as 2020-01-31 or \"2020-01-31 06:00:00+00:00\""))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_spellings_of_a_time() {
        for (text, time) in [
            ("2021-02-03", "2021-02-03T00:00:00Z"),
            ("20210203", "2021-02-03T00:00:00Z"),
            ("2021-02-03T04", "2021-02-03T04:00:00Z"),
            ("2021-02-03 04:05 UTC", "2021-02-03T04:05:00Z"),
            ("20210203T040506Z", "2021-02-03T04:05:06Z"),
            ("2021-02-03 04:05:06.0000071+01:00", "2021-02-03T03:05:06.000007Z"),
            ("2021-02-03 04:05:06 -0130", "2021-02-03T05:35:06Z"),
        ] {
            assert_eq!(parse_time(text).unwrap().to_string(), time);
        }
        for text in ["01/02/2021", "2021-02-30", "2021", "", "2021-02-03T04:05[Europe/Paris]"] {
            assert!(parse_time(text).is_err(), "{text}");
        }
    }

    #[test]
    fn only_a_bare_end_date_includes_its_day() {
        let end = |text| Dates::parse(None, Some(text)).unwrap().end.unwrap().to_string();
        assert_eq!(end("2021-02-03"), "2021-02-03T23:59:59.999999Z");
        assert_eq!(end("2021-02-03T00:00"), "2021-02-03T00:00:00Z");
        assert!(Dates::parse(Some("2021-02-04"), Some("2021-02-03")).is_err());
    }
}
