//! GRIB editions 1 and 2, as WMO-No. 306, Volume I.2 defines them and ecCodes names them.
//!
//! A file is a series of messages. A message has one or more *fields*: the values of one parameter on one grid, at one
//! time and level. Fields that agree in time, ensemble member, level and grid become the columns of the same rows.
//!
//! 1. `scan` finds the messages. `edition1` and `edition2` read their headers, through a `header_reader`, into `keys`,
//!    and make a [`GribField`](field::GribField) of each field, with its `product`, `timing`, `grid` and `packing`.
//!    Of a remote file with a `sidecar`, only the `candidates` for the selected variables are read.
//! 2. `index` keeps the fields that pass the `filter`, and sorts them into rows. `alignment` finds the grids that can
//!    share rows, and `naming` gives each field a column. `reanalysis` and `vectors` follow the table's conventions.
//! 3. `select` applies a selection to the index, and cuts the rest into splits by the `layout` of each grid.
//! 4. `rows` gives each split as a batch. A column's `field_reader` decodes values only when they are asked for.

mod alignment;
mod candidates;
mod concepts;
mod coordinates;
mod cubes;
mod edition1;
mod edition2;
mod field;
mod field_reader;
mod filter;
mod grid;
mod header_reader;
mod index;
mod keys;
mod layout;
mod level;
mod mars;
mod naming;
mod octets;
mod packing;
mod product;
mod qualifiers;
mod reanalysis;
mod rows;
mod scan;
mod select;
mod sidecar;
mod template;
mod timing;
mod unsupported;
mod vectors;

pub(crate) use concepts::names_of_short_name;
pub(crate) use filter::can_filter_by;
pub(crate) use index::GribIndex;
pub(crate) use scan::find_start;
#[cfg(fuzzing)]
pub use sidecar::entries_in;
