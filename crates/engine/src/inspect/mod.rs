//! Ways to look at files before a load, and at its output after. None of them changes anything.

pub(crate) mod dry_run;
pub(crate) mod files;
mod footer;
pub(crate) mod loaded;
pub(crate) mod map;
mod map_rows;
mod superseded;
pub(crate) mod views;
