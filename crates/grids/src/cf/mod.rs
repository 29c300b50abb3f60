//! Arrays with named dimensions, read by the CF conventions (cfconventions.org, version 1.12).
//!
//! A format supplies a [`Dataset`]. `located` adds the positions that it lacks, `meaning` says what each variable is, `frame` finds those that share rows,
//! `sheet` names their columns, `series` decodes those, `blocks` selects and cuts the rows, and `rows` joins it all.

mod blocks;
mod calendar;
mod dataset;
mod describe;
mod fingerprint;
mod frame;
mod located;
mod meaning;
mod places;
mod rows;
mod series;
mod shape;
mod sheet;
mod time;
mod unpacking;

pub(crate) use dataset::{
    Attribute, Attributes, Data, Dataset, Dimension, MAX_CHUNK_BYTES, Tail, Variable, doubles, from_halves, join_path,
    numbers, width,
};
pub use fingerprint::Fingerprint;
pub(crate) use located::{Locator, Plane};
pub(crate) use rows::index;
pub(crate) use shape::{cut, spans, stretches, strides, tiles};
