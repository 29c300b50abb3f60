//! The engine of weather-mv. Programs use it through the crate `weather_mv`, which re-exports all of it.
//!
//! ```text
//! files ──scan──▶ batches ──write──▶ staged parts ──commit──▶ table log and output
//! ```
//!
//! Each module uses only those above it in this list:
//!
//! | Module | Job |
//! |---|---|
//! | `scan` | Reads gridded files, rainfall records or Parquet parts as batches of rows |
//! | `log` | Defines a table as a sequence of commits, and adds them up to a snapshot |
//! | `output` | Stores the log and the parts: in a folder, a file, a rainfall dataset or BigQuery |
//! | `job` | Plans a load as tasks, runs one task, and commits the results |
//! | `upkeep` | Compacts a folder, and deletes rows from it |
//! | `load` | Holds the settings of a load |
//! | `schedule` | Decides who runs the tasks of a job: threads, a stream or a cluster |
//! | `inspect` | Shows files and outputs without changing them |
//! | `read` | Gives the rows of files as Arrow, and finds what a query needs of them |

mod cancel;
mod error;
mod event;
mod format_version;
mod inspect;
mod job;
mod load;
mod log;
mod memory;
mod output;
mod paths;
mod read;
mod scan;
mod schedule;
mod suggestions;
mod summary;
#[cfg(test)]
mod testing;
mod threads;
mod upkeep;

pub use arrow_array;
pub use cancel::Cancel;
pub use error::{Error, Result};
pub use event::{Event, Observer};
pub use grids::periods::{Accumulation, Period, Periods, Statistic};
pub use grids::{
    Area, Conventions, Dates, Geometry, GribLayout, GridExtent, Interpolation, InvalidOption, Labels, Level,
    LongitudeRange, NumberRange, PathPattern, PositionPrecision, ReadOptions, Regions, Selection, Site, TimeAxis,
    Winds, parse_time,
};
pub use inspect::dry_run::Preview;
pub use inspect::files::{Coordinate, Inspection, Variable, inspect, inspect_until};
pub use inspect::loaded::{Loaded, LoadedTable, PastLoad, TableSize};
pub use inspect::map::{FieldSummary, MapSummary, draw_field, draw_map};
pub use jiff::Timestamp;
pub use load::{Load, RainfallLoad};
pub use log::{Layout, ParquetEncoding, Partitioning};
pub use map::Choice as FieldChoice;
pub use output::{BigQueryTable, Output};
pub use rainfall::Kind as RainfallKind;
pub use read::{Batches, Condition, GridFiles, Read, Wanted, rainfall_batches};
pub use schedule::cluster::beam::Beam;
pub use schedule::cluster::slurm::{Resources, Slurm, Submitted};
pub use schedule::cluster::{Merged, Outcome, Plan};
#[cfg(fuzzing)]
pub use schedule::stream::notifications::read_notification;
pub use schedule::stream::{Arrivals, Stream};
pub use store::Access;
pub use summary::{Notice, RainfallSummary, Summary};
pub use table::{ColumnType, Field, NamedField, Role, Schema, TextLayout, Value};
pub use threads::threads_within_memory;
pub use upkeep::{Compact, CompactSummary, Delete, DeleteSummary};
