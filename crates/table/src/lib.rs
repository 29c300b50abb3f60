//! Batches of rows, their columns, and the Parquet writer.
//!
//! - A [`Schema`] lists the columns of a table. It grows as the [`Field`]s of more files are united with it.
//! - A [`Batch`] is some rows of that table, as a scan gives them. Its columns may be deferred until they are needed,
//!   or shared with other batches. A [`Query`] tells a scan which columns and rows it may skip.
//! - A [`Column`] holds values in the form in which they are known. Flattening a grid mostly repeats its
//!   coordinates, so the forms are a repeating [`Pattern`], [`Packed`] integers, and a plain Arrow array.
//! - The [`Writer`] turns each of those forms into Parquet pages without expanding it first.
//!   The [`Expander`] expands them for Arrow, and the [`ParquetReader`] reads a Parquet file back.
//! - The [`Tiler`] regroups rows by place, `csv` writes them as text, and [`delta`] describes files to Delta Lake.
//!
//! On the way to a file, `writer` gathers batches into row groups, `row_group` collects what they hold of each column,
//! `encode` makes a column chunk of that, and `file` writes the chunks and the footer.

#[cfg(target_endian = "big")]
compile_error!("Parquet pages are copied from memory, which needs a little-endian processor");

mod batch;
mod cache;
mod cast;
mod column;
mod column_type;
mod csv;
pub mod delta;
mod encode;
mod error;
mod file;
mod periodic;
mod query;
mod read_at;
mod reader;
mod record_batches;
mod row_group;
mod schema;
mod tiles;
mod value;
mod wkt;
mod writer;

pub use batch::Batch;
pub use cache::Cache;
pub use cast::cast;
pub use column::{Column, Packed, Pattern, Unpack};
pub use column_type::ColumnType;
pub use csv::{write_csv_header, write_csv_rows};
pub use error::{Error, Result, SourceError};
pub use file::{FileLayout, ParquetFile};
pub use query::{Filter, Query};
pub use read_at::ReadAt;
pub use reader::{ColumnStatistics, ParquetReader};
pub use record_batches::{Expander, TextLayout};
pub use schema::{Field, MAX_COLUMNS, NamedField, Role, Schema, SchemaError, column_name};
pub use tiles::Tiler;
pub use value::Value;
pub use wkt::write_wkt;
pub use writer::{Format, Writer};
