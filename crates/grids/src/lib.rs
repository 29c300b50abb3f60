//! Reads gridded weather files as slices of rows.
//!
//! [`Source::open`] tells the format by content and indexes the headers. Its [`Outline`] says what a
//! [`Selection`] would load, and [`Source::slice`] gives the rows, whose values are decoded on demand.

mod archive;
mod area;
mod cf;
pub mod columns;
mod error;
mod format;
mod grib;
mod netcdf;
mod options;
mod outline;
mod selection;
mod source;

pub use area::Area;
pub use error::{Error, InvalidOption, Result};
pub use options::ReadOptions;
pub use outline::Outline;
pub use selection::{Dates, Selection, parse_time};
pub use source::Source;
