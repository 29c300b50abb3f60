//! Reads gridded weather files as batches of rows.
//!
//! # The model
//!
//! A file is read in three steps, and only the last decodes the values of its variables.
//!
//! 1. [`FileIndex::open`] unpacks an archive, tells the format by content and reads the headers.
//! 2. [`FileIndex::scan`] applies a [`Selection`], which says what the table holds, and a [`table::Query`], which says
//!    what one reader wants of that table. One index gives any number of scans. The [`FileSummary`] of a scan has its
//!    columns, its number of rows and its notes.
//! 3. A [`FileScan`] has numbered *splits*, which can be read in any order and on any thread. Each split gives one
//!    [`table::Batch`], and a variable is decoded when its column of that batch is read.
//!
//! A row is one point of a grid at one time, level and member. Variables with the same coordinates share rows.
//!
//! There are two readers. GRIB is a sequence of fields, and has its own. NetCDF, Zarr and GeoTIFF hold arrays with
//! named dimensions, so each becomes a `cf::Dataset` and is then read by the CF conventions.
//!
//! An [`Error`] blames either the file or the environment, so that a full disk never rejects a sound file.
//!
//! # The modules
//!
//! | Job | Modules |
//! |---|---|
//! | What to read | `selection`, `union`, `dates`, `time_ranges`, `dimensions`, `options`, `xarray_kwargs` |
//! | What columns mean | `conventions`, `labels` |
//! | The three steps | `file_index`, `file_scan`, with `archive`, `format` and `detect` to open a file |
//! | What a file holds | `summary`, `contents`, [`columns`] |
//! | The two readers | `grib`, `cf` |
//! | Formats that become a CF dataset | `netcdf`, `zarr`, `geotiff` |
//! | Conventions of particular providers | `providers`, `missing` |
//! | Positions, areas, sites and shapes | `geo`, `places`, `place_columns`, `grid_file` |
//! | Regions, and means over them or around sites | `regions`, `means` |
//! | Values over days and other periods | [`periods`], `calendars` |
//! | Arrays, bytes and chunks | `arrays`, `boxes`, `byte_runs`, `codecs`, `chunk_cache` |

mod archive;
mod arrays;
mod boxes;
mod byte_runs;
mod calendars;
mod cf;
mod chunk_cache;
mod codecs;
pub mod columns;
mod contents;
mod conventions;
mod dates;
mod detect;
mod dimensions;
mod error;
mod file_index;
mod file_scan;
mod format;
mod geo;
mod geotiff;
mod grib;
mod grid_file;
mod labels;
mod means;
mod missing;
mod netcdf;
mod options;
pub mod periods;
mod place_columns;
mod places;
mod providers;
mod regions;
#[cfg(test)]
mod scan_tests;
mod selection;
mod summary;
mod time_ranges;
mod union;
mod xarray_kwargs;
mod zarr;

pub use calendars::{Calendar, nearest_time_of_label};
pub use cf::Fingerprint;
pub use contents::{Contents, GridExtent};
pub use conventions::{
    ColumnChange, Conformed, Conventions, LongitudeRange, PositionPrecision, TimeAxis, Winds, conform_units,
};
pub use dates::{Dates, parse_time};
pub use dimensions::{Level, NumberRange};
pub use error::{Error, InvalidOption, Result};
pub use file_index::{FileIndex, Input};
pub use file_scan::FileScan;
pub use geo::{Area, Geometry, Interpolation, Site};
#[cfg(fuzzing)]
pub use grib::entries_in;
pub use labels::{Labels, PathPattern};
pub use options::ReadOptions;
pub use regions::{Outlines, Regions};
pub use selection::{GribLayout, Selection};
pub use summary::{DecodingNotes, FileSummary};
pub use time_ranges::TimeRanges;
