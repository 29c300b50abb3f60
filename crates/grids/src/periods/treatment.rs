//! Decides how the values of a variable combine along time, from what its file says and what the user adds.

use serde::{Deserialize, Serialize};
use table::{ColumnType, Field, column_name};

use super::{Accumulation, Periods};
use crate::Result;
use crate::error::bad_input;
use crate::means::Averaging;

/// The units of an amount of water, without spaces and powers.
const WATER_UNITS: [&str; 9] = ["m", "cm", "mm", "in", "inch", "inches", "kgm-2", "kg/m2", "mofwaterequivalent"];
const PRECIPITATION_WORDS: [&str; 8] = ["precipitation", "precip", "rain", "rainfall", "snowfall", "qpe", "tp", "apcp"];
const OTHER_WATER_WORDS: [&str; 4] = ["runoff", "evaporation", "evapotranspiration", "snowmelt"];
/// The units of a flux that has been integrated over time.
const INTEGRAL_UNITS: [&str; 3] = ["jm-2", "j/m2", "nm-2s"];
/// Words for what the air or the ground holds at one time, in the same units.
const CONTENT_WORDS: [&str; 6] = ["column", "content", "integral", "integrated", "depth", "canopy"];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Aggregation {
    Mean,
    Sum,
    Min,
    Max,
    /// The mean on a circle.
    Direction,
    /// The value that lasts longest.
    Mode,
    /// The first value. It is for texts, and for the variables that `--deaccumulate` leaves alone.
    First,
}

/// What a file says of a variable.
pub(crate) struct Evidence<'a> {
    pub field: &'a Field,
    pub averaging: Averaging,
    /// What was done along time to make each value, if the file says so.
    pub aggregation: Option<Aggregation>,
    /// Whether the file gives the window of each value.
    pub has_windows: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Treatment {
    pub aggregation: Aggregation,
    /// The window of each value whose file gives none.
    pub window: Accumulation,
    /// Whether amounts below zero, which packing leaves in differences, become zero.
    pub is_precipitation: bool,
}

impl Treatment {
    /// It fails for an accumulation whose window nobody has stated.
    pub fn of(evidence: &Evidence, periods: &Periods) -> Result<Self> {
        let Evidence { field, averaging, has_windows, .. } = *evidence;
        let name = column_name(&field.key);
        let words = Words::of(field);
        let declared = periods.accumulations.get(&name).copied();
        let aggregation = match (declared, averaging, evidence.aggregation) {
            _ if !field.kind.arrow().is_numeric() => Aggregation::First,
            (Some(Accumulation::None), ..) => Aggregation::Mean,
            (Some(_), ..) => Aggregation::Sum,
            (None, Averaging::Direction, _) => Aggregation::Direction,
            (None, _, Some(extreme @ (Aggregation::Min | Aggregation::Max))) => extreme,
            (None, Averaging::Category, _) => Aggregation::Mode,
            (None, _, Some(stated)) => stated,
            (None, _, None) if words.suggest_an_accumulation() => Aggregation::Sum,
            (None, _, None) => Aggregation::Mean,
        };
        if aggregation == Aggregation::Sum && !has_windows && declared.is_none() {
            return Err(bad_input!(
                "its {name} is an accumulation, and the file does not say over which window; add --accumulation \
                 {name}=step if each value is the amount since the time before (ERA5), {name}=day if since 00 UTC \
                 (ERA5-Land), {name}=run if since the forecast began, {name}=next if until the next time (E-OBS), or \
                 {name}=none to average it"
            ));
        }

        let is_left_alone = periods.resample.is_none() && aggregation != Aggregation::Sum;
        Ok(Self {
            aggregation: if is_left_alone { Aggregation::First } else { aggregation },
            window: declared.unwrap_or(Accumulation::None),
            is_precipitation: aggregation == Aggregation::Sum && words.has_any(&PRECIPITATION_WORDS),
        })
    }

    /// The type of the results for values of this `kind`.
    pub fn result_type(self, kind: ColumnType) -> ColumnType {
        let is_chosen = matches!(self.aggregation, Aggregation::Mode | Aggregation::First);
        if is_chosen || kind == ColumnType::Float32 { kind } else { ColumnType::Float64 }
    }

    /// Whether the value over a window follows from those over a longer and a shorter one.
    pub fn is_linear(self) -> bool {
        matches!(self.aggregation, Aggregation::Mean | Aggregation::Sum)
    }
}

/// The name, the description and the units of a variable, in lower case.
struct Words {
    text: String,
    units: String,
}

impl Words {
    fn of(field: &Field) -> Self {
        let text = format!("{} {}", field.key, field.description.as_deref().unwrap_or_default());
        let units = field.units.as_deref().unwrap_or_default().replace([' ', '*', '^', '.'], "");
        Self { text: text.to_lowercase(), units: units.to_lowercase() }
    }

    fn has_any(&self, wanted: &[&str]) -> bool {
        self.text.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| wanted.contains(&word))
    }

    fn suggest_an_accumulation(&self) -> bool {
        let is_water = self.has_any(&PRECIPITATION_WORDS) || self.has_any(&OTHER_WATER_WORDS);
        let is_amount = is_water && WATER_UNITS.contains(&&*self.units) || INTEGRAL_UNITS.contains(&&*self.units);
        is_amount && !self.has_any(&CONTENT_WORDS) || self.has_any(&["accumulated", "accumulation"])
    }
}
