//! Files whose web server offers no ranges, or no way to tell versions apart.
//!
//! Such a file is fetched whole when it is listed, and stays in the spool until another version is. Its etag
//! is the digest of its content.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use net::Result;

use super::fetch;
use crate::digest::{Digest, Share};
use crate::file_meta::Version;
use crate::file_range::FileRange;

/// Starts the etag of such a file.
const ETAG_PREFIX: &str = "whole:";

/// The etag and the content of the latest version of each file, by its name.
fn files() -> MutexGuard<'static, HashMap<String, (String, FileRange)>> {
    static FILES: LazyLock<Mutex<HashMap<String, (String, FileRange)>>> = LazyLock::new(Mutex::default);
    FILES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether this is the version of a file that can only be fetched whole.
pub(super) fn includes(version: &Version) -> bool {
    version.etag.starts_with(ETAG_PREFIX)
}

/// Fetches a file, keeps it, and returns the version that has arrived.
pub(crate) async fn fetch_and_keep(name: &str) -> Result<Version> {
    let content = fetch::whole(name).await?;
    let digest = Digest::of_blocks(content.size(), &Share::WHOLE, |offset, buffer| content.read_into(offset, buffer))?;

    let version = Version { size: content.size(), etag: format!("{ETAG_PREFIX}{digest}") };
    files().insert(name.to_owned(), (version.etag.clone(), content));
    Ok(version)
}

/// A version of a file, if it is the latest that this process has fetched.
pub(crate) fn get(name: &str, etag: &str) -> Option<FileRange> {
    files().get(name).filter(|(latest, _)| latest == etag).map(|(_, content)| content.clone())
}

/// The content of exactly this version. It is fetched if another process has listed the file.
pub(super) async fn get_or_fetch(name: &str, version: &Version) -> Result<FileRange> {
    static ONE_AT_A_TIME: net::PerProcess<tokio::sync::Mutex<()>> = net::PerProcess::new(Default::default);
    let _guard = ONE_AT_A_TIME.lock().await;

    if let Some(content) = get(name, &version.etag) {
        return Ok(content);
    }
    fetch_and_keep(name).await?;
    get(name, &version.etag).ok_or_else(fetch::changed_error)
}
