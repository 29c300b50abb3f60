//! The operations of a [`Location`](super::Location) in a bucket.
//!
//! An object appears whole or not at all, so it is uploaded straight to its destination. It cannot be renamed.

use std::fs::{self, File};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use net::ErrorKind;
use object_store::PutMode;
use tempfile::NamedTempFile;
use tokio::sync::Semaphore;

use crate::error::{AtPath, AtUri, Result};
use crate::file_meta::FileMeta;
use crate::file_range::FileRange;
use crate::outage::Outage;
use crate::range_reader::RangeReader;
use crate::remote::{bucket, fetch};
use crate::uri::BucketUri;

/// How many objects are copied or deleted at once.
const OBJECTS_AT_ONCE: usize = 16;
/// Limits the copies that pass through this machine, each of which takes memory for its parts.
static COPIES_THROUGH_HERE: net::PerProcess<Semaphore> = net::PerProcess::new(|| Semaphore::new(2));

pub(super) fn join(folder: &str, name: &str) -> String {
    format!("{}/{name}", folder.trim_end_matches('/'))
}

pub(super) fn parent(uri: &str) -> &str {
    let uri = uri.trim_end_matches('/');
    let is_root = BucketUri::split(uri).key.is_empty();
    match uri.rsplit_once('/') {
        Some((folder, _)) if !is_root => folder.trim_end_matches('/'),
        _ => uri,
    }
}

pub(super) fn read(uri: &str) -> Result<Option<Bytes>> {
    let bytes = net::wait(fetch::into_memory(uri, usize::MAX));
    net::Error::unless(ErrorKind::Missing, bytes).at_uri(uri)
}

pub(super) fn size(uri: &str) -> Result<Option<u64>> {
    let version = net::wait(fetch::version(uri)).at_uri(uri)?;
    Ok(version.map(|version| version.size))
}

pub(super) fn open(uri: &str) -> Result<RangeReader> {
    let version = net::wait(bucket::head(uri)).at_uri(uri)?;
    Ok(RangeReader::of_remote(&FileMeta::of_remote(uri.to_owned(), version), Outage::default()))
}

pub(super) fn for_each_name(folder: &str, visit: &mut dyn FnMut(&str)) -> Result<()> {
    let prefix = format!("{folder}/");
    let entries = net::wait(bucket::list_one_level(&prefix)).at_uri(folder)?;

    let prefix_length = BucketUri::split(&prefix).key.len();
    let keys = entries.files.into_iter().map(|file| file.key).chain(entries.folders);
    for key in keys {
        visit(&key[prefix_length..]);
    }
    Ok(())
}

pub(super) fn replace(uri: &str, bytes: Bytes) -> Result<()> {
    net::wait(bucket::put(uri, bytes, PutMode::Overwrite)).at_uri(uri)
}

pub(super) fn create(uri: &str, bytes: Bytes) -> Result<bool> {
    match net::wait(bucket::put(uri, bytes.clone(), PutMode::Create)) {
        Ok(()) => Ok(true),
        // If the reply to an earlier attempt was lost, the conflict is with that attempt.
        Err(error) if error.kind == ErrorKind::Conflict => Ok(read(uri)? == Some(bytes)),
        Err(error) => Err(error).at_uri(uri),
    }
}

/// Copies objects into `folder`, each from the first URI of a pair to the second.
pub(super) fn publish(folder: &str, copies: impl Iterator<Item = (String, String)>) -> Result<()> {
    run_side_by_side(copies.map(|(from, to)| publish_one(from, to))).at_uri(folder)
}

async fn publish_one(from: String, to: String) -> net::Result<()> {
    let Err(error) = copy(&from, &to).await else { return Ok(()) };
    // The object may be gone only because another writer has published it.
    if error.kind == ErrorKind::Missing && fetch::version(&to).await?.is_some() {
        return Ok(());
    }
    Err(error)
}

async fn copy(from: &str, to: &str) -> net::Result<()> {
    if bucket::try_copy_on_server(from, to).await? {
        return Ok(());
    }
    let _permit = COPIES_THROUGH_HERE.acquire().await;
    let content = fetch::whole(from).await?;
    bucket::upload(to, &content).await
}

pub(super) fn remove(folder: &str, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
    let uris = names.into_iter().map(|name| join(folder, name.as_ref()));
    run_side_by_side(uris.map(|uri| async move { bucket::delete(&uri).await })).at_uri(folder)
}

/// Waits for all the requests, or for the first that fails.
fn run_side_by_side(requests: impl Iterator<Item = impl Future<Output = net::Result<()>>>) -> net::Result<()> {
    net::wait(stream::iter(requests).buffer_unordered(OBJECTS_AT_ONCE).try_collect())
}

/// A new local file. Its name is removed at once, so that a crash does not leave it behind.
pub(super) fn temp_file() -> Result<NamedTempFile> {
    let file = NamedTempFile::new().at(&std::env::temp_dir())?;
    fs::remove_file(file.path()).at(file.path())?;
    Ok(file)
}

pub(super) fn keep(file: &File, uri: &str) -> Result<()> {
    net::wait(upload(file, uri)).at_uri(uri)
}

pub(super) fn keep_if_absent(file: &File, uri: &str) -> Result<bool> {
    if size(uri)?.is_some() {
        return Ok(false);
    }
    keep(file, uri)?;
    Ok(true)
}

async fn upload(file: &File, uri: &str) -> net::Result<()> {
    let content = FileRange::new(file.try_clone()?, 0, file.metadata()?.len());
    bucket::upload(uri, &content).await
}
