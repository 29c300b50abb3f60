//! Tells the user when rows lack their times or their positions, why that is, and what to do.

use table::ColumnType;

use super::axis_kind::AxisKind;
use super::dataset::Dataset;
use super::time_units::TimeUnits;
use super::time_units::calendar_of;
use super::variable::{Dimension, Variable};

/// The most dimensions that a note lists.
const LISTED_DIMENSIONS: usize = 8;

/// Why the values of `times` do not fill the `column`.
pub(super) fn unreadable_times(times: &Variable, column: &str) -> String {
    let name = &times.name;
    let Diagnosis { cause, remedy } = diagnose(times);
    format!(
        "{column} is NULL where its variable {name} cannot be read as a time, because {cause}; \
         {column}_label has what is stored; to get timestamps, {remedy}"
    )
}

struct Diagnosis {
    cause: String,
    remedy: &'static str,
}

fn diagnose(times: &Variable) -> Diagnosis {
    if calendar_of(&times.attributes).is_none() {
        let cause = format!("its calendar {:?} is not known", times.attributes.text("calendar"));
        return Diagnosis { cause, remedy: "set its calendar to one of CF's" };
    }
    if times.kind == ColumnType::Text {
        let cause = "it holds text that is no date".to_owned();
        return Diagnosis { cause, remedy: "write them as 2020-01-31T06:00:00" };
    }

    let units = times.attributes.text("units");
    let cause = if units.is_empty() {
        "it has no units".to_owned()
    } else if TimeUnits::of(&times.attributes).is_none() {
        format!("its units {units:?} are not understood")
    } else {
        format!("some of its numbers name no date in the units {units:?}")
    };
    Diagnosis { cause, remedy: "give it units such as \"hours since 2020-01-01\", for example with NCO's ncatted" }
}

/// The note for rows that have no time coordinate, if one of their dimensions is named like one.
pub(super) fn time_without_values(dimensions: &[Dimension]) -> Option<String> {
    let Dimension { name, .. } = dimensions.iter().find(|it| AxisKind::of_name(&it.name) == AxisKind::Time)?;
    Some(format!(
        "its rows have no time, because no variable holds the times of its dimension {name}; \
         to get timestamps, add a variable {name} with units such as \"hours since 2020-01-01\""
    ))
}

/// Why rows along these dimensions have no latitude and longitude.
pub(super) fn no_positions(dataset: &Dataset, dimensions: &[Dimension]) -> String {
    if let Some(cause) = &dataset.why_no_positions {
        return format!(
            "its rows have no latitude and longitude, because {cause}; \
             to get positions, rewrite it with a usual reference system, for example with GDAL"
        );
    }
    let names: Vec<_> = dimensions.iter().take(LISTED_DIMENSIONS).map(|dimension| &*dimension.name).collect();
    let rows = if names.is_empty() { "its rows".to_owned() } else { format!("its rows along {}", names.join(", ")) };
    format!(
        "{rows} have no latitude and longitude, because no variable or grid mapping gives them; \
         if a mesh's positions are in another file, name that with --grid_file"
    )
}
