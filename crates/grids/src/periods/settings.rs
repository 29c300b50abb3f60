//! What users can ask for along time.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;
use std::sync::Arc;

use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;
use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};

use crate::InvalidOption;

/// How values are combined along time. The default leaves them as the files have them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Periods {
    /// Whether an accumulation becomes the amount since the previous step. Resampling always does that first.
    pub deaccumulate: bool,
    /// The period that each row stands for.
    pub resample: Option<Period>,
    /// Set by [`Self::set_timezone`].
    pub(super) timezone: Option<String>,
    /// The further columns that each mean and each sum gets.
    pub statistics: BTreeSet<Statistic>,
    /// Whether a period gets a value even if its input has gaps or NULLs.
    pub allow_partial: bool,
    /// The windows of the accumulations whose files do not state them, by the names of their columns.
    pub accumulations: BTreeMap<String, Accumulation>,
}

/// The length of a period.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Period {
    Hour,
    Day,
    Month,
    Year,
}

/// An extreme of the values within a period.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Statistic {
    Min,
    Max,
}

/// The window that each value of an accumulation covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Accumulation {
    /// From the previous time to its own.
    Step,
    /// From its own time to the next.
    Next,
    /// From 00 UTC to its own time.
    Day,
    /// From the start of its forecast to its own time.
    Run,
    /// The variable is no accumulation, and is averaged.
    None,
}

impl Periods {
    /// Whether it leaves values as they are.
    pub fn is_off(&self) -> bool {
        !self.deaccumulate && self.resample.is_none()
    }

    /// Makes the periods local. The zone is a name such as `Europe/Berlin`, or an offset such as `+05:30` or `UTC-3`.
    pub fn set_timezone(&mut self, zone: &str) -> Result<(), InvalidOption> {
        let name = canonical_name(zone.trim()).ok_or_else(|| {
            InvalidOption(format!(
                "{zone:?} is no time zone; give a name such as Europe/Berlin, or an offset such as +03:00"
            ))
        })?;
        self.timezone = Some(name).filter(|name| !["UTC", "Etc/UTC", "+00:00", "-00:00"].contains(&name.as_str()));
        Ok(())
    }

    /// The time zone, unless it is UTC.
    pub(super) fn zone(&self) -> Option<TimeZone> {
        DateTimeParser::new().parse_time_zone(self.timezone.as_ref()?).ok()
    }

    /// Refuses settings that would have no effect.
    pub fn check(&self) -> Result<(), InvalidOption> {
        let needs_resample = self.timezone.is_some() || !self.statistics.is_empty() || self.allow_partial;
        if needs_resample && self.resample.is_none() {
            return Err(InvalidOption("--timezone, --statistics and --allow_partial need --resample".to_owned()));
        }
        if !self.accumulations.is_empty() && self.is_off() {
            return Err(InvalidOption("--accumulation needs --resample or --deaccumulate".to_owned()));
        }
        Ok(())
    }

    /// The same settings, with the windows that `other` states too.
    pub fn with_accumulations_of(&self, other: &Self) -> Self {
        let mut periods = self.clone();
        periods.accumulations.extend(other.accumulations.clone());
        periods
    }

    /// The flags that decide what a row stands for. Rows can be in one table only if these are equal.
    pub fn flags(&self) -> String {
        match (self.resample, &self.timezone) {
            (Some(period), Some(zone)) => format!("--resample {} --timezone {zone}", period.name()),
            (Some(period), None) => format!("--resample {}", period.name()),
            (None, _) if self.deaccumulate => "--deaccumulate".to_owned(),
            (None, _) => "neither --resample nor --deaccumulate".to_owned(),
        }
    }
}

/// Offsets are read here, because the POSIX rule would take `UTC+3` to be three hours behind UTC.
fn canonical_name(zone: &str) -> Option<String> {
    let capitals = zone.to_ascii_uppercase();
    let offset = capitals.trim_start_matches("UTC").trim_start_matches("GMT");
    let Some(digits) = offset.strip_prefix(['+', '-']) else {
        return jiff::tz::db().get(zone).ok()?.iana_name().map(str::to_owned);
    };
    let compact = || digits.split_at_checked(2).filter(|_| digits.len() == 4);
    let (hours, minutes) = digits.split_once(':').or_else(compact).unwrap_or((digits, "0"));
    let hours = hours.parse::<u8>().ok().filter(|&hours| hours <= 14)?;
    let minutes = minutes.parse::<u8>().ok().filter(|&minutes| minutes < 60)?;
    Some(format!("{}{hours:02}:{minutes:02}", &offset[..1]))
}

impl Period {
    /// Its word in `--resample`.
    pub fn name(self) -> &'static str {
        ["hour", "day", "month", "year"][self as usize]
    }
}

impl Statistic {
    /// Its word in `--statistics`, which is also the suffix of its column.
    pub fn name(self) -> &'static str {
        ["min", "max"][self as usize]
    }

    /// The key of its column for a variable.
    pub fn key_for(self, variable: &str) -> Arc<str> {
        format!("{variable}_{}", self.name()).into()
    }
}

/// Reads the name of a variant, in any letter case.
fn parse_word<T: for<'de> Deserialize<'de>>(word: &str, known: &str) -> Result<T, InvalidOption> {
    let parsed: Result<T, serde::de::value::Error> = T::deserialize(word.trim().to_lowercase().into_deserializer());
    parsed.map_err(|_| InvalidOption(format!("{word:?} is none of {known}")))
}

impl FromStr for Period {
    type Err = InvalidOption;

    fn from_str(word: &str) -> Result<Self, InvalidOption> {
        parse_word(word, "hour, day, month and year")
    }
}

impl FromStr for Statistic {
    type Err = InvalidOption;

    fn from_str(word: &str) -> Result<Self, InvalidOption> {
        parse_word(word, "min and max")
    }
}

impl FromStr for Accumulation {
    type Err = InvalidOption;

    fn from_str(word: &str) -> Result<Self, InvalidOption> {
        parse_word(word, "step, next, day, run and none")
    }
}
