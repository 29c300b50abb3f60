//! Finds source files, reads ranges of them, and writes files so that they survive a crash.

mod blob;
mod digest;
pub mod durable;
mod error;
pub mod git;
mod list;
mod object;
mod tree;
mod walk;

pub use blob::Blob;
pub use digest::{Digest, Share};
pub use error::{AtPath, Error, Result};
pub use list::{Listing, list, local_path, with_home};
pub use object::{Content, Object};
pub use tree::Tree;
pub use walk::files_below;
