//! Turns files, folders, globs and prefixes into a sorted list of files.
//!
//! `local` searches disks, and `pattern` searches buckets. A URL names one file or Zarr store, or with `braces` several.

mod braces;
mod local;
mod pattern;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use futures::future::try_join_all;
use rayon::prelude::*;

pub use self::braces::expand_braces;
use self::local::Matches;
pub use self::local::{LinkResolver, local_path};
pub use self::pattern::UriPattern;
use crate::error::{AtPath, AtUri, Error, Result};
use crate::file_meta::FileMeta;
use crate::names::{is_hidden, is_sidecar, is_unwanted_download};
use crate::outage::is_outage;
use crate::remote::{bucket, fetch, url, web_file};
use crate::uri::{is_remote, is_web};

const ODD_KEY: &str = "its key has `//`, `/./`, `/../` or a control character, so it cannot be fetched; rename it";

/// The files that some inputs name.
#[derive(Debug, Default)]
pub struct Listing {
    /// Each once and sorted component by component, with the local files before the remote ones.
    pub files: Vec<FileMeta>,
    /// What matched but cannot be read, and why.
    pub unreadable: Vec<(String, String)>,
    /// What was passed over because it is named like an unfinished download.
    pub unfinished: Vec<String>,
}

/// Lists what `inputs` name. An exact name wins over a glob, and a glob over a prefix.
///
/// Sidecars are passed over. So are hidden files, unfinished downloads and what `is_ours` claims, unless they are
/// named exactly.
pub fn list(inputs: &[String], is_ours: &(dyn Fn(&Path) -> bool + Sync)) -> Result<Listing> {
    let filter = Filter { is_ours, unfinished: Mutex::default() };
    let (remote_inputs, local_inputs): (Vec<&str>, Vec<&str>) =
        inputs.iter().map(String::as_str).partition(|input| is_remote(input));

    let local_matches = find_local(&local_inputs, &filter)?;
    let remote_files = list_remote(&remote_inputs, &filter)?;
    if local_matches.is_empty() && remote_files.is_empty() {
        let inputs: Vec<_> = inputs.iter().map(|input| net::without_secrets(input)).collect();
        return Err(Error::NoMatch(format!("{}, apart from sidecars such as .idx", inputs.join(" "))));
    }

    let mut listing = examine_local(local_matches)?;
    for file in remote_files {
        if is_web(&file.uri) || bucket::has_valid_key(&file.uri) {
            listing.files.push(file);
        } else {
            listing.unreadable.push((file.uri, ODD_KEY.to_owned()));
        }
    }
    listing.unfinished.extend(filter.unfinished.into_inner().unwrap_or_else(PoisonError::into_inner));
    Ok(listing)
}

/// Those of these objects in buckets that exist, as they now are, by their URIs.
pub fn look_up<'a>(uris: impl IntoIterator<Item = &'a str>) -> Result<HashMap<String, FileMeta>> {
    let requests: Vec<_> = uris.into_iter().map(look_up_one).collect();
    if requests.is_empty() {
        return Ok(HashMap::new());
    }
    let files = net::wait(try_join_all(requests))?;
    Ok(files.into_iter().flatten().map(|file| (file.uri.clone(), file)).collect())
}

/// Whether this is an object that may not be read although its bucket may be listed, which is then no outage.
pub fn is_denied_alone(uri: &str) -> bool {
    is_remote(uri) && !is_web(uri) && net::wait(bucket::is_denied_alone(uri))
}

/// A file that was listed earlier as it is now, if it is still there.
///
/// A file on a web server, and a Zarr store in a bucket, are taken to be unchanged. Reading them shows if they are not.
pub fn find_again(known: &FileMeta) -> Result<Option<FileMeta>> {
    if !known.is_remote() {
        return Ok(FileMeta::at(known.uri.as_ref()).ok());
    }
    if known.is_zarr || crate::uri::is_web(&known.uri) {
        return Ok(Some(known.clone()));
    }
    Ok(look_up([known.uri.as_str()])?.into_values().next())
}

async fn look_up_one(uri: &str) -> Result<Option<FileMeta>> {
    // A key that no request can spell names nothing.
    if !bucket::has_valid_key(uri) {
        return Ok(None);
    }
    let version = fetch::version(uri).await.at_uri(uri)?;
    Ok(version.map(|version| FileMeta::of_remote(uri.to_owned(), version)))
}

/// Decides what a search passes over, and remembers the unfinished downloads among that.
struct Filter<'a> {
    is_ours: &'a (dyn Fn(&Path) -> bool + Sync),
    unfinished: Mutex<BTreeSet<String>>,
}

impl Filter<'_> {
    /// Whether the search for `input` passes over this file or folder.
    fn skips(&self, path: &Path, input: &str) -> bool {
        if is_hidden(path) {
            return true;
        }
        if is_unwanted_download(path, input) {
            self.unfinished.lock().unwrap_or_else(PoisonError::into_inner).insert(path.display().to_string());
            return true;
        }
        (self.is_ours)(path)
    }
}

fn find_local(inputs: &[&str], filter: &Filter) -> Result<Matches> {
    let mut all_matches = Matches::new();
    for &input in inputs {
        let matches = local::find(&local_path(input), &|path| filter.skips(path, input))?;
        if matches.is_empty() {
            return Err(Error::NoMatch(input.to_owned()));
        }

        let mut links = LinkResolver::default();
        for (path, failure) in matches {
            if !is_sidecar(&path) {
                all_matches.insert(links.resolve_folders(&path), failure);
            }
        }
    }
    Ok(all_matches)
}

/// Reads the size and the etag of each match. Only an outage is an error.
fn examine_local(matches: Matches) -> Result<Listing> {
    let examine = |(path, failure): (PathBuf, Option<String>)| {
        let file = match failure {
            Some(cause) => Err(io::Error::other(cause)),
            None => FileMeta::at(&path),
        };
        (path, file)
    };
    let examined: Vec<_> = matches.into_par_iter().map(examine).collect();

    let mut listing = Listing::default();
    for (path, file) in examined {
        match file {
            Ok(file) => listing.files.push(file),
            Err(cause) if is_outage(&cause) => return Err(cause).at(&path),
            Err(cause) => listing.unreadable.push((path.display().to_string(), cause.to_string())),
        }
    }
    Ok(listing)
}

fn list_remote(inputs: &[&str], filter: &Filter) -> Result<Vec<FileMeta>> {
    // Without remote inputs, the network's threads are never started.
    if inputs.is_empty() {
        return Ok(Vec::new());
    }
    let listings = net::wait(try_join_all(inputs.iter().map(|input| list_remote_input(input, filter))))?;

    let mut files: Vec<_> = listings.into_iter().flatten().filter(|file| !is_sidecar(file.uri.as_ref())).collect();
    files.sort_by(|a, b| a.uri.split('/').cmp(b.uri.split('/')));
    files.dedup_by(|a, b| a.uri == b.uri);
    Ok(files)
}

/// What one remote input names. It is an error if that is nothing.
async fn list_remote_input(input: &str, filter: &Filter<'_>) -> Result<Vec<FileMeta>> {
    if is_web(input) {
        return try_join_all(expand_braces(input)?.iter().map(|url| examine_url(url))).await;
    }
    let skips = |key: &str| filter.skips(key.as_ref(), input);
    let files = UriPattern::new(input)?.list(&skips).await.at_uri(input)?;
    if files.is_empty() {
        return Err(Error::NoMatch(input.to_owned()));
    }
    Ok(files)
}

async fn examine_url(input: &str) -> Result<FileMeta> {
    let shown = net::without_secrets(input);
    let name = url::register(input).at_uri(&shown)?;
    match web_file::examine(name).await.at_uri(&shown)? {
        Some(file) => Ok(file),
        None if shown.contains('*') => Err(Error::NoMatch(format!(
            "{shown}, as a web server cannot be listed; use braces, as in f{{000..120..3}}"
        ))),
        None => Err(Error::NoMatch(shown)),
    }
}
