//! Finds source files, reads ranges of them, and writes files so that they survive a crash.

mod blob;
mod digest;
pub mod durable;
mod error;
mod list;
mod object;
mod text;
mod tree;

pub use blob::Blob;
pub use digest::{Digest, Share};
pub use error::{AtPath, Error, Result};
pub use list::{Listing, list, with_home};
pub use object::{Content, Object};
pub use text::decode_text;
pub use tree::Tree;
