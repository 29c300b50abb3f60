//! Combines values along time, across files: `--deaccumulate` and `--resample`.
//!
//! 1. A reader describes a file as [`Cube`]s. A cube has the times of some variables at the same places, level and
//!    member, and one time of one variable is a *slice*. `treatment` says how the slices of a variable combine.
//! 2. [`plan`] takes the cubes of many files, and gives a [`Recipe`] for each variable in each period. It needs no
//!    values. `pieces` finds the time that each slice stands for, and `boundaries` finds the periods.
//! 3. [`reduce`] reads the slices of some recipes, one [`Tile`] of the places at a time, and adds them up.
//!
//! A table remembers the [`keys`] of its files, by which a later file finds those that share its periods.
//!
//! All times here are microseconds since 1970 in the cube's own calendar.

mod accumulator;
mod boundaries;
mod cube;
pub mod keys;
mod pieces;
mod plan;
mod reduce;
mod settings;
#[cfg(test)]
mod tests;
mod time_columns;
mod treatment;

pub use self::cube::{Cube, CubeVariable, Tile};
pub(crate) use self::cube::{CubeReader, Cubes, Slice};
pub use self::plan::{Context, PeriodId, PeriodRows, Recipe, SliceId, plan};
pub use self::reduce::{ReadSlices, reduce};
pub use self::settings::{Accumulation, Period, Periods, Statistic};
pub use self::time_columns::time_columns;
pub(crate) use self::treatment::{Aggregation, Evidence, Treatment};
