//! Finds source files, reads ranges of them, and writes files so that they survive a crash: on disks, in buckets
//! and, for reading, on web servers.
//!
//! # The model
//!
//! - [`list()`] turns inputs into [`FileMeta`]s. Each names one *version* of a file or a Zarr store, by its etag.
//! - Opening one gives its [`Content`]: a [`RangeReader`] for a file, or a [`ZarrStore`] of such readers. Of a remote
//!   file, only the ranges that are read are fetched. They wait in temporary files, which make up the *spool*.
//! - A read can fail because the file is bad, or because the machine or the network is. The second is an *outage*
//!   ([`is_outage`]), and must never get a file rejected.
//! - A [`Location`] is a file or a folder of an output. A write to it appears whole or not at all.
//! - A [`FileList`] serves inputs that consist of very many small files.
//!
//! Every call blocks. Async code stays inside the crate.
//!
//! # The layers
//!
//! A module imports only from the layers above it in this table, and from those before it in its own row.
//!
//! | Layer | Modules | Job |
//! |---|---|---|
//! | Basics | `error`, `outage`, `uri`, `access`, `names`, `digest`, `threads` | Errors, hashes, and what a name says |
//! | Disk | `durable`, `walk`, `file_meta`, `file_range`, `spool`, `git` | Local files and folders |
//! | Network | `remote` | Requests to buckets and web servers, and downloads into the spool |
//! | Reading | `range_reader`, `zarr_store`, `content` | One way to read, wherever the bytes are |
//! | Inputs and outputs | `list`, `location`, `file_list` | Finding inputs, and writing outputs |

mod access;
mod content;
mod digest;
pub mod durable;
mod error;
mod file_list;
mod file_meta;
mod file_range;
pub mod git;
mod list;
mod location;
mod names;
mod outage;
mod range_reader;
mod remote;
mod spool;
mod threads;
mod uri;
mod walk;
mod zarr_store;

pub use access::{Access, roots_of};
pub use content::Content;
pub use digest::{Digest, Share};
pub use error::{AtPath, CHANGED, Error, Result, VANISHED};
pub use file_list::{FileList, Reading};
pub use file_meta::FileMeta;
pub use list::{
    LinkResolver, Listing, UriPattern, expand_braces, find_again, is_denied_alone, list, local_path, look_up,
};
pub use location::{Location, TempFile, memory_bucket};
pub use outage::is_outage;
pub use range_reader::{RangeReader, keep_if_room};
pub use spool::has_room_to_keep;
pub use threads::on_waiting_threads;
pub use uri::{is_remote, is_web};
pub use walk::files_below;
pub use zarr_store::ZarrStore;
