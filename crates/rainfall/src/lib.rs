//! Rainfall Rescue's monthly station files and daily ensemble transcriptions, as slices of fixed tables.

mod batch;
mod coded;
mod ensemble;
mod files;
mod kind;
mod stations;

pub use batch::{Batch, Rejection};
pub use files::Files;
pub use kind::{Kind, Table};
pub use stations::CHECKOUT_PATTERNS;
