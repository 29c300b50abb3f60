//! The operations on objects in buckets. Each is tried again after a passing failure, unless it says otherwise.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use net::{Error, ErrorKind, Result};
use object_store::list::PaginatedListOptions;
use object_store::path::Path;
use object_store::{GetOptions, ObjectMeta, ObjectStoreExt, PutMode, WriteMultipart};

use super::clouds::{self, Client, odd_keys};
use super::request::{Reply, small_permit};
use crate::file_meta::Version;
use crate::file_range::FileRange;
use crate::uri::BucketUri;

/// A larger file is uploaded in parts of this size, unless that would make too many.
const PART_BYTES: u64 = 8 << 20;
const MAX_PARTS: u64 = 10_000;
const PARTS_AT_ONCE: usize = 4;

/// The objects and folders whose keys start with some prefix, each by its whole key.
#[derive(Default)]
pub(crate) struct Entries {
    pub files: Vec<ListedFile>,
    /// Their keys do not end in a slash.
    pub folders: Vec<String>,
}

pub(crate) struct ListedFile {
    pub key: String,
    pub version: Version,
}

/// Connects to the bucket of `uri`, and gives the path of the object in it.
async fn resolve(uri: &str) -> Result<(Arc<Client>, Path)> {
    let uri = BucketUri::split(uri);
    let client = clouds::client_for(&uri).await?;
    let path = Path::parse(uri.key).map_err(|error| Error::new(ErrorKind::Refused, error))?;
    Ok((client, path))
}

/// Whether a request can spell the key of `uri`.
pub(crate) fn has_valid_key(uri: &str) -> bool {
    odd_keys::is_valid(BucketUri::split(uri).key)
}

/// Makes only one attempt, as the caller must also see to a body that is cut off.
pub(super) async fn get(uri: &str, range: Option<Range<u64>>) -> Result<Reply> {
    let (client, path) = resolve(uri).await?;
    let options = GetOptions::new().with_range(range);
    let object = client.store.get_opts(&path, options).await.map_err(|error| client.classify(error))?;

    let version = Some(version_in(&object.meta));
    let body = object.into_stream().map_err(move |error| client.classify(error)).boxed();
    Ok(Reply { version, body })
}

/// The current version of an object.
pub(crate) async fn head(uri: &str) -> Result<Version> {
    let (client, path) = resolve(uri).await?;
    let meta = client.retry(|| client.store.head(&path)).await?;
    Ok(version_in(&meta))
}

/// Whether an object is denied although its bucket can be listed. It makes one attempt at each.
pub(crate) async fn is_denied_alone(uri: &str) -> bool {
    let Ok((client, path)) = resolve(uri).await else { return false };
    let _permit = small_permit().await;
    let is_denied = client.store.head(&path).await.is_err_and(|error| client.classify(error).kind == ErrorKind::Denied);
    let options = PaginatedListOptions { max_keys: Some(1), ..Default::default() };
    is_denied && client.lister.list_paginated(Some(path.as_ref()), options).await.is_ok()
}

/// The files and folders that start with `prefix` and have no further slash.
pub(crate) async fn list_one_level(prefix: &str) -> Result<Entries> {
    list(prefix, Some("/")).await
}

/// The files that start with `prefix`, at any depth.
pub(crate) async fn list_recursively(prefix: &str) -> Result<Vec<ListedFile>> {
    Ok(list(prefix, None).await?.files)
}

async fn list(prefix: &str, delimiter: Option<&'static str>) -> Result<Entries> {
    let uri = BucketUri::split(prefix);
    let client = clouds::client_for(&uri).await?;
    let key_prefix = if uri.key.is_empty() { None } else { Some(uri.key) };
    let _permit = small_permit().await;

    let mut entries = Entries::default();
    let mut options = PaginatedListOptions { delimiter: delimiter.map(Into::into), ..Default::default() };
    loop {
        let page = client.retry(|| client.lister.list_paginated(key_prefix, options.clone())).await?;
        for object in &page.result.objects {
            // Some tools mark a folder with an empty object whose key ends in a slash, which object_store drops.
            let key = odd_keys::restore(&object.location);
            let is_folder_marker = key.len() < uri.key.len();
            if !is_folder_marker {
                entries.files.push(ListedFile { key, version: version_in(object) });
            }
        }
        entries.folders.extend(page.result.common_prefixes.iter().map(odd_keys::restore));

        options.page_token = page.page_token.filter(|token| !token.is_empty());
        if options.page_token.is_none() {
            return Ok(entries);
        }
    }
}

/// Writes an object in one request.
pub(crate) async fn put(uri: &str, bytes: Bytes, mode: PutMode) -> Result<()> {
    let (client, path) = resolve(uri).await?;
    client.retry(|| client.store.put_opts(&path, bytes.clone().into(), mode.clone().into())).await?;
    Ok(())
}

/// Writes an object of any size, over any that is there.
pub(crate) async fn upload(uri: &str, content: &FileRange) -> Result<()> {
    let part_bytes = PART_BYTES.max(content.size().div_ceil(MAX_PARTS));
    if content.size() <= part_bytes {
        return put(uri, content.read_up_to(0, part_bytes)?, PutMode::Overwrite).await;
    }
    let (client, path) = resolve(uri).await?;
    net::retry(|| upload_in_parts(&client, &path, content, part_bytes)).await
}

async fn upload_in_parts(client: &Client, path: &Path, content: &FileRange, part_bytes: u64) -> Result<()> {
    let upload = client.store.put_multipart(path).await.map_err(|error| client.classify(error))?;
    let mut upload = WriteMultipart::new_with_chunk_size(upload, part_bytes as usize);

    for start in (0..content.size()).step_by(part_bytes as usize) {
        if let Err(error) = upload.wait_for_capacity(PARTS_AT_ONCE).await {
            upload.abort().await.ok();
            return Err(client.classify(error));
        }
        upload.put(content.read_up_to(start, part_bytes)?);
    }
    upload.finish().await.map_err(|error| client.classify(error))?;
    Ok(())
}

/// Has the server copy an object within its bucket. Returns false, having done nothing, if it cannot.
pub(crate) async fn try_copy_on_server(from: &str, to: &str) -> Result<bool> {
    let (client, from_path) = resolve(from).await?;
    let (to_client, to_path) = resolve(to).await?;
    if !client.can_copy || !Arc::ptr_eq(&client, &to_client) {
        return Ok(false);
    }
    client.retry(|| client.store.copy(&from_path, &to_path)).await?;
    Ok(true)
}

/// Deletes an object, which need not exist.
pub(crate) async fn delete(uri: &str) -> Result<()> {
    let (client, path) = resolve(uri).await?;
    let deleted = client.retry(|| client.store.delete(&path)).await;
    Error::unless(ErrorKind::Missing, deleted)?;
    Ok(())
}

fn version_in(meta: &ObjectMeta) -> Version {
    let etag = match &meta.e_tag {
        Some(etag) => etag.trim_matches('"').to_owned(),
        None => meta.last_modified.timestamp().to_string(),
    };
    Version { size: meta.size, etag }
}
