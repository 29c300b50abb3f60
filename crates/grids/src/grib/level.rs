//! The level or layer of a field.

use std::sync::Arc;

use super::concepts::{Concepts, Entry};
use super::keys::{Keys, MISSING};

/// Code table 4.5.
const ISOBARIC: i64 = 100;
const NO_SURFACE: i64 = 255;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Level {
    /// ecCodes' `typeOfLevel`.
    pub kind: Arc<str>,
    /// The level, or the top of a layer; 0 if the type has no value.
    pub value: f64,
    pub bottom: Option<f64>,
}

impl Level {
    pub fn of(keys: &Keys, concepts: &mut Concepts) -> Self {
        let (codes, value, bottom) = match keys.get("indicatorOfTypeOfLevel") {
            Some(code) => {
                let number = |key| keys.get(key).unwrap_or(0) as f64;
                (code.to_string(), number("level"), keys.all("bottomLevel").next().map(|_| number("bottomLevel")))
            }
            None => Self::of_surfaces(keys, concepts),
        };
        let kind = match concepts.word("typeOfLevel") {
            Some(kind) => kind.into(),
            // Satellite and wave products have no level at all.
            None if codes.is_empty() => "surface".into(),
            None => format!("level_type_{codes}").into(),
        };
        Self { kind, value, bottom }
    }

    /// Pressures are in hPa, but in Pa for a single level of less than 1 hPa.
    fn of_surfaces(keys: &Keys, concepts: &mut Concepts) -> (String, f64, Option<f64>) {
        let Some(first) = keys.get("typeOfFirstFixedSurface") else { return Default::default() };
        let second = keys.get("typeOfSecondFixedSurface").filter(|&code| code != NO_SURFACE);
        let pascals =
            keys.scaled("FirstFixedSurface", 0).filter(|_| keys.get("scaleFactorOfFirstFixedSurface") == Some(0));
        let in_pascals = first == ISOBARIC && second.is_none() && pascals.is_some_and(|pascals| pascals < 100.0);
        concepts.texts.push(("pressureUnits", if in_pascals { "Pa" } else { "hPa" }));
        let value =
            |surface, code| keys.scaled(surface, if code == ISOBARIC && !in_pascals { 2 } else { 0 }).unwrap_or(0.0);
        let codes = second.map_or(first.to_string(), |second| format!("{first}_{second}"));
        (codes, value("FirstFixedSurface", first), second.map(|code| value("SecondFixedSurface", code)))
    }

    /// Whether the field goes on the row whose level columns are all NULL.
    pub fn is_surface(&self, keys: &Keys, definition: Option<Entry>) -> bool {
        let by_kind = match &*self.kind {
            "surface" | "meanSea" | "entireAtmosphere" | "atmosphere" | "atmosphereSingleLayer" => true,
            "heightAboveGround" | "heightAboveSea" => self.value == 0.0,
            _ => false,
        };
        by_kind || definition.is_some_and(|definition| self.is_fixed_by(definition, keys))
    }

    /// A definition fixes a level if it gives its value, or its type where that has no value.
    fn is_fixed_by(&self, definition: Entry, keys: &Keys) -> bool {
        let fixes = |key| definition.demands(key).is_some();
        let code = keys.get("typeOfFirstFixedSurface").or(keys.get("indicatorOfTypeOfLevel"));
        let has_no_value = self.value == 0.0
            && self.bottom.unwrap_or(0.0) == 0.0
            && (keys.all("scaledValueOfFirstFixedSurface").eq([MISSING])
                || code.is_some_and(|code| !(20..200).contains(&code)));
        ["scaledValueOfFirstFixedSurface", "level", "topLevel"].into_iter().any(fixes)
            || has_no_value && ["typeOfFirstFixedSurface", "indicatorOfTypeOfLevel"].into_iter().any(fixes)
    }
}
