//! What makes a column mean the same whoever made the file: its time axis, units, positions and vector components.
//!
//! The readers follow the time axis, the winds and the precision of positions. Units and longitudes are the same for all formats, so they are
//! [`ColumnChange`]s that are applied to finished batches. `units` knows how to convert, and `conform` what.

mod change;
mod conform;
mod units;

use std::collections::BTreeMap;
use std::ops::Bound;

use serde::{Deserialize, Serialize};
use table::{Filter, Value};

pub use self::change::ColumnChange;
pub use self::conform::{Conformed, conform_units};
pub(crate) use self::units::{Linear, Units};
use crate::InvalidOption;

/// What is `None` or absent is left to the table, which remembers what its first load has chosen.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Conventions {
    /// What `time` is in a reanalysis; by default, the valid time.
    pub time_axis: Option<TimeAxis>,
    /// Which way vector components point; by default, east and north.
    pub winds: Option<Winds>,
    /// By default it is that of the table's first files, or −180 to 180 if those disagree.
    pub longitude_range: Option<LongitudeRange>,
    /// Whether the positions of projected and rotated grids are rounded, as they are by default.
    pub positions: Option<PositionPrecision>,
    /// Set by [`Self::convert`]. By default a column has the units of its first file.
    units: BTreeMap<String, String>,
    /// Whether the table had rows before there were conventions, so that each file keeps its own.
    #[doc(hidden)]
    pub is_legacy: bool,
}

/// What `time` is for a reanalysis in GRIB.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TimeAxis {
    /// The valid time, with a `step` of 0.
    Valid,
    /// The start of the run, as the file has it.
    Reference,
}

/// Which way those vector components point that GRIB marks as following the grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Winds {
    /// They are turned to east and north.
    Earth,
    /// They stay as they are stored.
    Grid,
}

/// How precise the latitudes and longitudes are that are computed from a projection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PositionPrecision {
    /// They are within a metre, and take less than a third of the space. Grids finer than 100 m stay exact.
    Rounded,
    /// They have all the digits of a double.
    Exact,
}

/// The range of a table's longitudes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum LongitudeRange {
    /// From −180 to 180.
    #[serde(rename = "180")]
    To180,
    /// From 0 to 360.
    #[serde(rename = "360")]
    To360,
}

impl LongitudeRange {
    /// Widens a filter on longitudes in this range, so that it passes them in whichever range a file has them.
    pub fn filter_before_wrapping(self, mut filter: Filter) -> Filter {
        const ROUNDING: f64 = 1e-9;
        let west = if self == Self::To180 { -180.0 } else { 0.0 };
        let degrees = |bound: Bound<Value>, unbounded: f64| match bound {
            Bound::Included(Value::Number(degrees)) | Bound::Excluded(Value::Number(degrees)) => degrees,
            _ => unbounded,
        };
        for (low, high) in std::mem::take(&mut filter.ranges) {
            let least = degrees(low, west).max(west) - ROUNDING;
            let greatest = degrees(high, west + 360.0).min(west + 360.0) + ROUNDING;
            let turned = |turn: f64| [least, greatest].map(|degrees| Bound::Included(Value::Number(degrees + turn)));
            filter.ranges.extend([-360.0, 0.0, 360.0].map(turned).map(<(_, _)>::from));
        }
        filter
    }

    /// The only range that has this longitude, if both do not.
    pub(crate) fn needed_for(longitude: f64) -> Option<Self> {
        if longitude < 0.0 { Some(Self::To180) } else { (longitude > 180.0).then_some(Self::To360) }
    }
}

impl Conventions {
    /// Asks for a column in these units. It is an error if they are not known.
    pub fn convert(&mut self, column: &str, units: &str) -> Result<(), InvalidOption> {
        if !Units::parse(units).is_some_and(|units| units.is_known()) {
            return Err(InvalidOption(format!("{units:?} is none of the known units, such as {}", units::EXAMPLES)));
        }
        self.units.insert(column.to_owned(), units.to_owned());
        Ok(())
    }

    /// The columns that are asked for in certain units.
    pub fn converted_columns(&self) -> impl Iterator<Item = &str> {
        self.units.keys().map(String::as_str)
    }

    pub(crate) fn uses_valid_time(&self) -> bool {
        self.time_axis != Some(TimeAxis::Reference)
    }

    pub(crate) fn turns_winds(&self) -> bool {
        self.winds != Some(Winds::Grid)
    }

    pub(crate) fn rounds_positions(&self) -> bool {
        self.positions != Some(PositionPrecision::Exact)
    }

    /// Those of a table that had rows before there were conventions.
    pub fn legacy() -> Self {
        Self { time_axis: Some(TimeAxis::Reference), winds: Some(Winds::Grid), is_legacy: true, ..Self::default() }
    }

    /// What a table remembers of a load with these. Its schema has the units.
    pub fn to_remember(&self) -> Self {
        let time_axis = Some(self.time_axis.unwrap_or(TimeAxis::Valid));
        let positions = Some(self.positions.unwrap_or(PositionPrecision::Rounded));
        Self { time_axis, winds: Some(self.winds.unwrap_or(Winds::Earth)), positions, units: BTreeMap::new(), ..*self }
    }

    /// These, with what a table `remembers` where they are silent. The error names the flag that contradicts it.
    pub fn following(&self, remembers: &Self) -> Result<Self, &'static str> {
        fn agreed<T: PartialEq>(
            ours: Option<T>,
            theirs: Option<T>,
            flag: &'static str,
        ) -> Result<Option<T>, &'static str> {
            if ours.is_some() && theirs.is_some() && ours != theirs { Err(flag) } else { Ok(ours.or(theirs)) }
        }
        if remembers.is_legacy && !self.units.is_empty() {
            return Err("--units");
        }
        if remembers.is_legacy && self.longitude_range.is_some() {
            return Err("--longitude_range");
        }
        // A table that does not say was written before positions were rounded.
        let their_positions = remembers.positions.or(Some(PositionPrecision::Exact));
        Ok(Self {
            positions: agreed(self.positions, their_positions, "--positions")?,
            time_axis: agreed(self.time_axis, remembers.time_axis, "--time_axis")?,
            winds: agreed(self.winds, remembers.winds, "--winds")?,
            longitude_range: agreed(self.longitude_range, remembers.longitude_range, "--longitude_range")?,
            units: self.units.clone(),
            is_legacy: remembers.is_legacy,
        })
    }
}
