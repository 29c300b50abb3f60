//! Requests to web servers. Files are named by their [public names](super::url).

use std::ops::Range;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use net::{Error, ErrorKind, Result};
use reqwest::header::{CONTENT_RANGE, CONTENT_TYPE, ETAG, HeaderName, LAST_MODIFIED, LOCATION, RANGE};
use reqwest::{Response, StatusCode, Url};

use super::request::Reply;
use super::{login, pace, url};
use crate::file_meta::Version;

const MAX_REDIRECTS: usize = 10;

/// Whether a file is on a server that is to get few requests.
pub(super) fn wants_few_requests(name: &str) -> bool {
    crate::uri::is_web(name) && Url::parse(name).is_ok_and(|url| pace::is_public_server(&url))
}

/// Makes only one attempt, as the caller must also see to a body that is cut off.
pub(super) async fn get(name: &str, range: Option<Range<u64>>) -> Result<Reply> {
    let mut response = send(name, range.as_slice()).await?;
    let version = match range {
        Some(range) => version_of_partial(&response, range.start),
        None => version_of_whole(&response),
    };
    let start = refuse_page(&mut response).await?;
    let body = stream::iter(start.map(Ok)).chain(response.bytes_stream().map_err(Error::from));
    Ok(Reply { version, body: body.boxed() })
}

/// The current version of a file. It is empty if the server does not say.
pub(crate) async fn head(name: &str) -> Result<Version> {
    let mut response = get_first_byte(name).await?;
    let version = version_of_partial(&response, 0).or(version_of_whole(&response));
    refuse_page(&mut response).await?;
    Ok(version.unwrap_or_default())
}

/// Stands in for a `HEAD` request, as a signed URL allows only `GET`.
pub(crate) async fn get_first_byte(name: &str) -> Result<Response> {
    net::retry(|| send(name, std::slice::from_ref(&(0..1)))).await
}

/// Asks for some ranges of a file, or for all of it if there are none. Each redirect waits for its turn too.
pub(super) async fn send(name: &str, ranges: &[Range<u64>]) -> Result<Response> {
    let ranges: Vec<_> = ranges.iter().map(|range| format!("{}-{}", range.start, range.end - 1)).collect();
    let first = url::resolve(name)?;
    let mut url = first.clone();
    for _ in 0..=MAX_REDIRECTS {
        let mut request = login::get(&url, &first)?;
        if !ranges.is_empty() {
            request = request.header(RANGE, format!("bytes={}", ranges.join(",")));
        }
        let response = pace::in_turn(&url, request).await?;
        if !response.status().is_redirection() {
            let with_advice = |error| Error::from(error).advised(ErrorKind::Denied, login::ADVICE);
            return response.error_for_status().map_err(with_advice);
        }
        let next = header(&response, LOCATION).and_then(|location| url.join(location).ok());
        url = next.ok_or_else(|| not_the_file(format_args!("the status {}", response.status())))?;
    }
    Err(not_the_file("redirects without end"))
}

/// Whether the server says that it sends HTML. Some say so of any file.
pub(super) fn is_labelled_html(response: &Response) -> bool {
    header(response, CONTENT_TYPE).is_some_and(|kind| kind.starts_with("text/html"))
}

/// Fails if the response is a web page. Returns what it has taken from the body to tell.
async fn refuse_page(response: &mut Response) -> Result<Option<Bytes>> {
    if !is_labelled_html(response) {
        return Ok(None);
    }
    let start = response.chunk().await?;
    let is_inside_file = response.status() == StatusCode::PARTIAL_CONTENT && version_of_partial(response, 0).is_none();
    if !is_inside_file && start.as_ref().is_some_and(|start| start.trim_ascii_start().starts_with(b"<")) {
        return Err(not_the_file(format_args!("the web page {}", response.url())));
    }
    Ok(start)
}

fn not_the_file(answer: impl std::fmt::Display) -> Error {
    let cause = format!(
        "the server answers with {answer} in place of the file; it may want a login, or have blocked this address for \
         too many requests, which --requests_per_minute limits"
    );
    Error::new(ErrorKind::Refused, cause)
}

/// The version in the response to a request for a range. `None` unless it has a range from `start` on, and a validator.
pub(crate) fn version_of_partial(response: &Response, start: u64) -> Option<Version> {
    if response.status() != StatusCode::PARTIAL_CONTENT {
        return None;
    }
    // The header reads `bytes START-END/SIZE`.
    let end_and_size = header(response, CONTENT_RANGE)?.strip_prefix(&format!("bytes {start}-"))?;
    let (_, size) = end_and_size.split_once('/')?;
    Some(Version { size: size.parse().ok()?, etag: validator(response)? })
}

fn version_of_whole(response: &Response) -> Option<Version> {
    Some(Version { size: response.content_length()?, etag: validator(response)? })
}

/// What the server offers to tell versions apart.
pub(super) fn validator(response: &Response) -> Option<String> {
    let validator = header(response, ETAG).or(header(response, LAST_MODIFIED))?;
    Some(validator.trim_matches('"').to_owned())
}

pub(super) fn header(response: &Response, name: HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}
