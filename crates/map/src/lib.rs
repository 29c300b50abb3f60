//! Draws tables on pages that need no network.
//!
//! A page is one HTML file that holds its data, a coastline and the scripts in `web`, which draw on a canvas. No library
//! for maps fills the cells of any grid from their centres alone, so those scripts do it themselves.
//!
//! [`FieldMap`] has fields of a gridded table, and [`Stations`] has all months of the rainfall stations. Both read their
//! rows through [`Table`].

mod fields;
mod page;
mod rows;
mod stations;

pub use fields::{Choice, FieldMap, values_of};
pub use rows::{Batches, Table};
pub use stations::Stations;
pub use table::Result;
