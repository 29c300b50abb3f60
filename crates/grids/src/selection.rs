//! Which part of each file to load.

use serde::{Deserialize, Serialize};

use crate::periods::Periods;
use crate::{
    Area, Conventions, Dates, Geometry, Interpolation, InvalidOption, Labels, Level, NumberRange, ReadOptions, Regions,
    Site, TimeRanges,
};

/// Which variables, points and times to load, and in what form. The default is everything.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Selection {
    /// Variables or coordinates, by column name or GRIB short name. An empty list takes all.
    pub variables: Vec<String>,
    /// The area to which the points are limited.
    pub area: Option<Area>,
    /// If there are any sites, only the values at those are taken.
    pub sites: Vec<Site>,
    /// How a site gets its values.
    pub interpolation: Interpolation,
    /// If there are regions, only the means over those are taken, and no sites.
    pub regions: Option<Regions>,
    /// The range to which `time` is limited.
    pub dates: Dates,
    /// The levels to take. An empty list takes all, as do the next two.
    pub levels: Vec<Level>,
    /// The forecast steps, in hours. A row without a step has the step 0.
    pub steps: Vec<NumberRange>,
    /// The ensemble members. A row without a member has the member 0.
    pub members: Vec<NumberRange>,
    /// How values are combined along time.
    #[serde(skip_serializing_if = "Periods::is_off")]
    pub periods: Periods,
    /// The text columns that say where rows are from.
    pub labels: Labels,
    /// Whether files with the same coordinates and labels share rows.
    pub merge: bool,
    /// What the columns mean.
    pub conventions: Conventions,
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
    /// Times that are left out although they are among the dates, because a table already has them.
    #[doc(hidden)]
    #[serde(skip)]
    pub skipped_times: TimeRanges,
}

impl Selection {
    /// Refuses settings that make no sense, whatever the files hold.
    pub fn check(&self) -> Result<(), InvalidOption> {
        self.labels.check()?;
        self.periods.check()
    }

    /// Whether it takes every value of every file.
    pub fn takes_everything(&self) -> bool {
        let ReadOptions { filter_by_keys, group, drop_variables, .. } = &self.options;
        let takes_all_fields = self.variables.is_empty() && filter_by_keys.is_empty() && drop_variables.is_empty();
        let takes_all_layers = self.levels.is_empty() && self.steps.is_empty() && self.members.is_empty();
        takes_all_fields && takes_all_layers && group.is_none() && !self.limits_points() && !self.limits_times()
    }

    /// Whether it leaves out some times.
    pub fn limits_times(&self) -> bool {
        self.dates.is_limited() || !self.skipped_times.is_empty()
    }

    pub(crate) fn takes_time(&self, micros: i64) -> bool {
        self.dates.contains(micros) && !self.skipped_times.contains(micros)
    }

    pub(crate) fn takes_rows_without_time(&self) -> bool {
        !self.dates.is_limited() && !self.skipped_times.contains(TimeRanges::NO_TIME)
    }

    pub(crate) fn takes_step(&self, seconds: f64) -> bool {
        self.steps.is_empty() || self.steps.iter().any(|hours| hours.contains(seconds / 3600.0))
    }

    pub(crate) fn takes_member(&self, number: f64) -> bool {
        self.members.is_empty() || self.members.iter().any(|numbers| numbers.contains(number))
    }

    /// Whether it has an area, sites or regions.
    pub(crate) fn limits_points(&self) -> bool {
        self.area.is_some() || self.has_named_places()
    }

    /// Whether it has sites or regions.
    pub(crate) fn has_named_places(&self) -> bool {
        !self.sites.is_empty() || self.regions.is_some()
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
