//! Requests to buckets and web servers. All but `download` is async.
//!
//! Each module imports only from those before it:
//!
//! - `request` has what all requests share.
//! - `clouds` connects to a bucket, and `bucket` has the operations on its objects.
//! - `url` keeps the secrets of URLs out of their names. `pace` and `login` prepare the requests that `web` makes.
//! - `fetch` reads from either, with retries.
//! - `multi_range` joins small requests to a web server.
//! - `whole_files` keeps the files of web servers that cannot serve ranges.
//! - `web_file` finds out what is at a URL.
//! - `download` fetches the parts of a file as they are read.

pub(crate) mod bucket;
pub(crate) mod clouds;
pub(crate) mod download;
pub(crate) mod fetch;
mod login;
mod multi_range;
mod pace;
pub(crate) mod request;
pub(crate) mod url;
pub(crate) mod web;
pub(crate) mod web_file;
pub(crate) mod whole_files;
