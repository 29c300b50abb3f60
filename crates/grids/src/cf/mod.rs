//! Turns arrays with named dimensions into rows, by the CF conventions (cfconventions.org, version 1.12).
//!
//! A format supplies a [`Dataset`] of [`Variable`]s. A *table* is some dimensions, with a row for each combination of
//! their indices, and the variables that have a value in each row. A dataset has several tables if its variables lie
//! on different grids or levels.
//!
//! To index a file, `assemble` takes these steps:
//!
//! 1. `ugrid`, `ragged` and `grid_mapping` add the coordinates that the file only implies.
//! 2. `classify` tells coordinates from data, and `axis_kind` says what each coordinate measures.
//! 3. `layout` finds the variables that share rows.
//! 4. `table_builder` names their columns, and makes a `CfTable` of them. `time_columns` adds those that follow from
//!    others.
//! 5. `shared_rows` joins the tables of archive members and groups.
//!
//! To scan it, `index` takes these:
//!
//! 1. `select` turns dates, areas, sites and filters into `condition`s, with `area` and `table_grid` for positions,
//!    and `layers` for levels, steps and members.
//! 2. `blocks` cuts the selected rows into *blocks*: boxes that follow the file's chunks. Each block is one split.
//!
//! To read a split, `splits` asks the `column_reader` of each column for its block. That takes the stored values
//! through `shared_chunks`, masks and scales them in `unpacking`, and makes times and degrees of them in `conversion`.
//! For periods, `cubes` reads the same rows one time after another.

mod area;
mod assemble;
mod attributes;
mod axis_kind;
mod blocks;
mod cf_table;
mod classify;
mod column_reader;
mod computed_positions;
mod condition;
mod conversion;
mod cubes;
mod dataset;
mod decimals;
mod describe;
mod fingerprint;
#[cfg(test)]
mod fixtures;
mod grid_mapping;
mod index;
mod layers;
mod layout;
mod notes;
mod paths;
mod ragged;
mod select;
mod shared_chunks;
mod shared_rows;
mod splits;
mod stored_mesh;
mod table_builder;
mod table_grid;
mod table_means;
mod time_columns;
mod time_units;
mod ugrid;
mod unpacking;
mod valid_range;
mod variable;

pub(crate) use attributes::{Attribute, Attributes};
pub(crate) use axis_kind::{AxisKind, LatLon, is_in_radians};
pub(crate) use classify::{Coordinate, classify};
pub(crate) use computed_positions::{Affine, Crs, GridCoordinates, position_variables};
pub(crate) use dataset::Dataset;
pub use fingerprint::Fingerprint;
pub(crate) use index::CfIndex;
pub(crate) use paths::{enclosing_groups, is_within, join_path, parent_group};
pub(crate) use time_units::{is_decodable_time, nanoseconds_in, nearest_timestamps};
pub(crate) use unpacking::unpacked_doubles;
pub(crate) use variable::{Dimension, HashedValues, MAX_CHUNK_BYTES, Variable, VariableData, VariableSet};
