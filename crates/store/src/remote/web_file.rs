//! Finds out what is at a URL, as a web server cannot be listed: a file, a Zarr store or nothing.

use net::{ErrorKind, Result};
use reqwest::Response;

use super::request::small_permit;
use super::{url, web, whole_files};
use crate::file_meta::FileMeta;
use crate::names::ZARR_MARKERS;

/// The file or the Zarr store that has this public name, if there is one.
pub(crate) async fn examine(name: String) -> Result<Option<FileMeta>> {
    let permit = small_permit().await;
    let first_byte = web::get_first_byte(&name).await;

    let may_be_zarr = may_be_folder(&first_byte) || name.ends_with(".zarr");
    if may_be_zarr && has_zarr_marker(&name).await {
        return Ok(Some(FileMeta::of_remote_zarr(name)));
    }

    let stated_version = match first_byte {
        Ok(response) => web::version_of_partial(&response, 0),
        Err(error) if error.kind == ErrorKind::Missing => return Ok(None),
        // An empty file has no first byte.
        Err(error) if error.kind == ErrorKind::Refused => None,
        Err(error) => return Err(error),
    };
    // Fetching the whole file takes a permit of its own.
    drop(permit);

    let version = match stated_version {
        Some(version) => version,
        None => whole_files::fetch_and_keep(&name).await?,
    };
    Ok(Some(FileMeta::of_remote(name, version)))
}

/// A folder answers with an error, an index page or nothing.
fn may_be_folder(first_byte: &Result<Response>) -> bool {
    let response = match first_byte {
        Ok(response) => response,
        Err(error) => return error.kind != ErrorKind::Transient,
    };
    web::is_labelled_html(response) || response.content_length() == Some(0)
}

async fn has_zarr_marker(folder: &str) -> bool {
    for marker in ZARR_MARKERS {
        if web::head(&url::join(folder, marker)).await.is_ok() {
            return true;
        }
    }
    false
}
