//! Finds source files, reads ranges of them, and writes files so that they survive a crash.

mod blob;
mod digest;
pub mod durable;
mod error;
mod list;
mod object;

pub use blob::Blob;
pub use digest::{Digest, Share};
pub use error::{AtPath, Error, Result};
pub use list::{Listing, list, with_home};
pub use object::Object;
