//! Slices of rows, their columns, and the Parquet writer.
//!
//! Flattening a grid mostly repeats what is already known, so a [`Column`] says *how* it is known:
//! as a repeating pattern, as packed integers, or value by value. The [`Writer`] turns each of
//! those into Parquet pages without expanding it first.

#[cfg(target_endian = "big")]
compile_error!("Parquet pages are copied from memory, which needs a little-endian processor");

mod batches;
mod column;
mod convert;
mod encode;
mod error;
mod file;
mod memo;
mod reader;
mod row_group;
mod schema;
mod slice;
mod stored;
mod value;
mod writer;

pub use column::{Column, Packed, Pattern, Unpack};
pub use convert::cast;
pub use error::{Error, Result, SourceError};
pub use file::{FileLayout, ParquetFile};
pub use memo::Memo;
pub use reader::Reader;
pub use schema::{ColumnType, Field, MAX_COLUMNS, NamedField, Role, Schema, SchemaError, column_name};
pub use slice::Slice;
pub use stored::Stored;
pub use value::Value;
pub use writer::{Format, Writer};
