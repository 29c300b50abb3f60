//! Fetches many small ranges of a file from a web server in few requests.
//!
//! The ranges that are asked for at about the same time go into one request, whose reply has a part for each. Where
//! a server cannot do that, neighbouring ranges are fetched together with what lies between them.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures::future::try_join_all;
use memchr::memmem;
use net::{Error, ErrorKind, Pending, Result};
use reqwest::header::CONTENT_TYPE;

use super::{fetch, web};
use crate::file_meta::Version;
use crate::file_range::{FileRange, merge_ranges};
use crate::spool;

/// A larger range gets a request of its own.
pub(super) const MAX_RANGE_BYTES: u64 = 256 << 10;
/// The most that one request to a web server asks for.
pub(super) const WEB_REQUEST_BYTES: u64 = 32 << 20;
/// Up to this many bytes that are not wanted are fetched to save a request.
const WEB_GAP_BYTES: u64 = 4 << 20;
/// Apache, which NOMADS runs, sends the whole file for more than 200.
const MAX_RANGES: usize = 190;
/// A request takes further ranges for this long.
const GATHERING: Duration = Duration::from_millis(5);
/// What the headers of one part may take.
const PART_HEADER_BYTES: u64 = 512;

/// Some bytes of a file, and where they start in it.
type FetchedRange = (u64, FileRange);

/// Ranges that are fetched together.
pub(super) struct MultiRangeRequest {
    /// `None` once they are being fetched.
    ranges: Arc<Mutex<Option<Vec<Range<u64>>>>>,
    parts: Pending<Result<Arc<[FetchedRange]>>>,
}

impl MultiRangeRequest {
    pub fn start(uri: Arc<str>, version: Arc<Version>) -> Self {
        let ranges = Arc::new(Mutex::new(Some(Vec::new())));
        let gathered = ranges.clone();
        let parts = net::start(async move {
            tokio::time::sleep(GATHERING).await;
            let ranges = gathered.lock().unwrap_or_else(PoisonError::into_inner).take().unwrap_or_default();
            fetch_all(&uri, &version, ranges).await.map(Arc::from)
        });
        Self { ranges, parts }
    }

    /// The content of a further range, unless the request is full or under way.
    pub fn add(&self, range: Range<u64>) -> Option<Pending<Result<FileRange>>> {
        let mut ranges = self.ranges.lock().unwrap_or_else(PoisonError::into_inner);
        let with_room = ranges.as_mut().filter(|ranges| ranges.len() < MAX_RANGES)?;
        with_room.push(range.clone());

        let parts = self.parts.clone();
        Some(net::start(async move { Ok(find(&parts.await?, &range).expect("all its ranges have been fetched")) }))
    }
}

fn find(parts: &[FetchedRange], range: &Range<u64>) -> Option<FileRange> {
    let window = |(start, content): &FetchedRange| {
        content.window(range.start.checked_sub(*start)?, range.end - range.start).ok()
    };
    parts.iter().find_map(window)
}

async fn fetch_all(uri: &str, version: &Version, mut ranges: Vec<Range<u64>>) -> Result<Vec<FetchedRange>> {
    let mut parts = Vec::new();
    let distinct = merge_ranges(ranges.clone(), PART_HEADER_BYTES, WEB_REQUEST_BYTES);
    if distinct.len() > 1 {
        let fetched = net::retry(|| fetch_multipart(uri, version, &distinct)).await;
        parts = Error::unless(ErrorKind::Refused, fetched)?.unwrap_or_default();
    }

    ranges.retain(|range| find(&parts, range).is_none());
    let fetch_span =
        |span: Range<u64>| async move { Ok::<_, Error>((span.start, fetch::range(uri, version, span).await?)) };
    let spans = merge_ranges(ranges, WEB_GAP_BYTES, WEB_REQUEST_BYTES);
    parts.extend(try_join_all(spans.into_iter().map(fetch_span)).await?);
    Ok(parts)
}

/// Asks for all ranges at once. Any other reply than their parts, from this version, gives none.
async fn fetch_multipart(uri: &str, version: &Version, ranges: &[Range<u64>]) -> Result<Vec<FetchedRange>> {
    let mut response = web::send(uri, ranges).await?;
    let is_multipart = web::header(&response, CONTENT_TYPE).is_some_and(|it| it.starts_with("multipart/byteranges"));
    if !is_multipart || web::validator(&response).as_ref() != Some(&version.etag) {
        return Ok(Vec::new());
    }

    let most_bytes: u64 = ranges.iter().map(|range| range.end - range.start + PART_HEADER_BYTES).sum();
    let mut body = Vec::new();
    while body.len() as u64 <= most_bytes
        && let Some(frame) = response.chunk().await?
    {
        body.extend_from_slice(&frame);
    }

    let mut rest = &body[..];
    let mut parts = Vec::new();
    while let Some((start, bytes)) = take_part(&mut rest, version.size) {
        parts.push((start, spool::write(bytes)?));
    }
    Ok(parts)
}

/// The next part of a body of `multipart/byteranges` (RFC 9110, section 14.6), and its offset in the file.
fn take_part<'a>(body: &mut &'a [u8], file_size: u64) -> Option<(u64, &'a [u8])> {
    let content_start = memmem::find(body, b"\r\n\r\n")? + 4;
    let headers = String::from_utf8_lossy(body.split_off(..content_start)?).to_ascii_lowercase();
    let range = headers.lines().find_map(|line| line.strip_prefix("content-range:")?.trim().strip_prefix("bytes "))?;
    let (first, last) = range.strip_suffix(&format!("/{file_size}"))?.split_once('-')?;

    let first: u64 = first.parse().ok()?;
    let length = last.parse::<u64>().ok()?.checked_sub(first)?.checked_add(1)?;
    Some((first, body.split_off(..usize::try_from(length).ok()?)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_are_taken_by_their_lengths_until_one_is_cut_off() {
        let mut body: &[u8] = b"\r\n--x\r\nContent-Type: a\r\nContent-range: bytes 2-7/99\r\n\r\na\r\n\r\nb\
                                \r\n--x\r\nContent-Range: bytes 50-59/99\r\n\r\nshort";
        assert_eq!(take_part(&mut { body }, 100), None);
        assert_eq!(take_part(&mut body, 99), Some((2, &b"a\r\n\r\nb"[..])));
        assert_eq!(take_part(&mut body, 99), None);
    }
}
