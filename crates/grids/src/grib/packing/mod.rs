//! Reads the values of a field.
//!
//! Most packings hold integers, which a `scale` turns into values. Integers of up to 16 bits stay as they are, as the
//! *codes* of a packed column, so that a writer can use them as the indices of a dictionary.
//!
//! `headers` finds out the [`Packing`]. [`PackedValues`] passes the bytes to the decoder of that packing, which gives
//! them back `decoded`, and then spreads the values over the points by the `bitmap`.

mod bitmap;
mod bits;
mod ccsds;
mod complex;
mod decoded;
mod groups;
mod headers;
mod ieee;
mod images;
mod jpeg2000;
mod packed_values;
mod run_length;
mod scale;
mod second_order;
#[cfg(test)]
mod tests;

pub(super) use headers::{DataHeader, Packing};
pub(super) use packed_values::PackedValues;
