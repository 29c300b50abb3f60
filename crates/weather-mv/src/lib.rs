//! Turns weather files into tables that you query with SQL.
//!
//! ```
//! use weather_mv::{Area, Load, Output};
//!
//! # let folder = tempfile::tempdir()?;
//! # let samples = concat!(env!("CARGO_MANIFEST_DIR"), "/../../samples/*.grib");
//! let mut load = Load::new([samples], Output::Folder(folder.path().join("out")));
//! load.selection.variables = vec!["t2m".into(), "u10".into()];
//! load.selection.area = Some(Area::new(59.0, -8.0, 50.0, 2.0)?);
//!
//! let summary = load.run(&|_event| {})?;
//! assert!(summary.rows > 0 && summary.rejected.is_empty());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Every load takes three steps. It **plans**: lists the files, reads their headers and cuts the work into
//! units. It **runs** each unit into one Parquet part and a receipt. Then it **commits**: publishes the parts
//! and records which versions of which files the output holds, so that a rerun loads only what is new.
//!
//! A [`Stream`] takes them for each window of files that arrive. A [`Plan`] has the three steps apart, for
//! [`Slurm`], [`Beam`] or any other scheduler.
//!
//! A [`RainfallLoad`] takes the same steps to replace the tables of a dataset, which [`draw_map`] can show.
//!
//! [`Batches`] gives the rows as Arrow in place of writing them. [`inspect`] tells what files hold, and [`Loaded`]
//! what an output does.
//!
//! ```
//! # let samples = concat!(env!("CARGO_MANIFEST_DIR"), "/../../samples");
//! for batch in weather_mv::Batches::open([samples], &Default::default())? {
//!     assert!(batch?.column_by_name("t2m").is_some());
//! }
//! # Ok::<(), weather_mv::Error>(())
//! ```

mod batch;
mod cluster;
mod dataset;
mod error;
mod event;
mod load;
mod look;
mod names;
mod output;
mod plan;
mod preview;
mod run;
mod staging;
mod stored;
mod stream;
mod summary;
mod threads;

pub use arrow_array;
pub use cluster::beam::Beam;
pub use cluster::slurm::{Resources, Slurm, Submitted};
pub use cluster::{Merged, Outcome, Plan};
pub use dataset::{RainfallLoad, RainfallSummary};
pub use error::{Error, Result};
pub use event::{Event, Observer};
pub use grids::{
    Area, Dates, Geometry, GribLayout, GridExtent, InvalidOption, ReadOptions, Selection, Site, parse_time,
};
pub use jiff::Timestamp;
pub use load::Load;
pub use look::batches::{Batches, rainfall_batches};
pub use look::inputs::{Coordinate, Inspection, Variable, inspect};
pub use look::loaded::{Loaded, LoadedTable, PastLoad};
pub use look::map::{FieldSummary, MapSummary, draw_field, draw_map};
pub use map::Choice as FieldChoice;
pub use output::{BigQueryTable, Output, Partitioning};
pub use preview::Preview;
pub use rainfall::Kind as RainfallKind;
#[cfg(fuzzing)]
pub use stream::notifications::read_notification;
pub use stream::{Arrivals, Stream};
pub use summary::{Notice, Summary};
pub use table::{ColumnType, Field, NamedField, Role, Schema, Value};
