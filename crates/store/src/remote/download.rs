//! One version of a remote file, of which each part is fetched once, when or before it is read.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use net::Pending;

use super::multi_range::{self, MultiRangeRequest, WEB_REQUEST_BYTES};
use super::{fetch, web, whole_files};
use crate::file_meta::Version;
use crate::file_range::FileRange;
use crate::outage::Outage;
use crate::spool::HEADER_BYTES;

/// A long range is fetched in requests of this size, side by side.
const REQUEST_BYTES: u64 = 8 << 20;
/// A read that was not prefetched fetches at least this much.
const MIN_FETCH_BYTES: u64 = 4 << 10;
/// Data that has been read stays until this much else of the file has been.
pub(crate) const KEPT_BYTES: u64 = 1 << 30;

pub(crate) struct Download {
    pub uri: Arc<str>,
    pub wants_few_requests: bool,
    /// The index beside the file, once it has been looked for.
    pub sidecar: OnceLock<Option<bytes::Bytes>>,
    version: Arc<Version>,
    outage: Outage,
    segments: Mutex<Segments>,
}

/// The segments that have been requested, which never overlap. The least recently read ones are dropped.
#[derive(Default)]
struct Segments {
    by_start: BTreeMap<u64, Segment>,
    /// The starts of the segments that may be dropped, by the number of their last read.
    starts_by_last_read: BTreeMap<u64, u64>,
    /// The total size of those segments.
    droppable_bytes: u64,
    read_count: u64,
    /// The latest request for small ranges, if the server wants few requests.
    request: Option<MultiRangeRequest>,
}

/// The bytes of one request.
#[derive(Clone)]
struct Segment {
    range: Range<u64>,
    /// The number of its last read. A header has none, as it is never dropped.
    last_read: Option<u64>,
    content: Pending<net::Result<FileRange>>,
}

impl Download {
    pub fn new(uri: &str, version: Version, outage: Outage) -> Self {
        let wants_few_requests = web::wants_few_requests(uri) && !whole_files::includes(&version);
        Self {
            uri: uri.into(),
            wants_few_requests,
            sidecar: OnceLock::new(),
            version: Arc::new(version),
            outage,
            segments: Mutex::default(),
        }
    }

    /// Starts to fetch what is lacking of `range`.
    pub fn prefetch(&self, range: Range<u64>) {
        self.request_gaps(&mut self.segments(), range);
    }

    /// Whether all of `range` has been requested.
    pub fn has_requested(&self, range: Range<u64>) -> bool {
        self.segments().gaps(range).is_empty()
    }

    /// Fills `buffer` from `offset` on, and waits for the bytes if need be.
    pub fn read_into(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let range = offset..offset + buffer.len() as u64;
        for segment in self.segments_to_read(range.clone()) {
            let content = segment.wait().map_err(|error| self.outage.note_remote(error))?;

            let start = segment.range.start.max(range.start);
            let end = segment.range.end.min(range.end);
            let target = &mut buffer[(start - offset) as usize..(end - offset) as usize];
            content.read_into(start - segment.range.start, target).map_err(|error| self.outage.note_local(error))?;
        }
        Ok(())
    }

    /// The segments that cover `range`. Those that are lacking are requested.
    fn segments_to_read(&self, range: Range<u64>) -> Vec<Segment> {
        let mut segments = self.segments();
        if let Some(gap) = segments.gaps(range.clone()).first() {
            let read_ahead = segments.read_ahead(gap.start);
            self.request_gaps(&mut segments, read_ahead.start..read_ahead.end.max(range.end));
        }

        let covering = segments.mark_as_read(range);
        segments.drop_least_recently_read();
        covering
    }

    fn request_gaps(&self, segments: &mut Segments, range: Range<u64>) {
        let request_bytes = if self.wants_few_requests { WEB_REQUEST_BYTES } else { REQUEST_BYTES };
        for gap in segments.gaps(range.start..range.end.min(self.version.size)) {
            for start in gap.clone().step_by(request_bytes as usize) {
                let range = start..gap.end.min(start + request_bytes);
                let content = self.request(segments, range.clone());
                segments.by_start.insert(start, Segment { range, last_read: None, content });
            }
        }
    }

    fn request(&self, segments: &mut Segments, range: Range<u64>) -> Pending<net::Result<FileRange>> {
        if !self.wants_few_requests || range.end - range.start > multi_range::MAX_RANGE_BYTES {
            return net::start(fetch_segment(self.uri.clone(), self.version.clone(), range));
        }
        loop {
            match segments.request.as_ref().and_then(|request| request.add(range.clone())) {
                Some(content) => return content,
                None => segments.request = Some(MultiRangeRequest::start(self.uri.clone(), self.version.clone())),
            }
        }
    }

    fn segments(&self) -> MutexGuard<'_, Segments> {
        self.segments.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn fetch_segment(uri: Arc<str>, version: Arc<Version>, range: Range<u64>) -> net::Result<FileRange> {
    if whole_files::includes(&version) {
        let whole = whole_files::get_or_fetch(&uri, &version).await?;
        return Ok(whole.window(range.start, range.end - range.start)?);
    }
    fetch::range(&uri, &version, range).await
}

impl Segment {
    fn size(&self) -> u64 {
        self.range.end - self.range.start
    }

    fn is_header(&self) -> bool {
        self.size() <= HEADER_BYTES
    }

    fn wait(&self) -> net::Result<FileRange> {
        match self.content.peek() {
            Some(arrived) => arrived.clone(),
            None => net::wait(self.content.clone()),
        }
    }
}

impl Segments {
    fn last_before(&self, offset: u64) -> Option<&Segment> {
        self.by_start.range(..offset).next_back().map(|(_, segment)| segment)
    }

    /// The least to fetch for a read that lacks the byte at `offset`. It is more if the read continues a header.
    fn read_ahead(&self, offset: u64) -> Range<u64> {
        match self.last_before(offset) {
            Some(before) if before.is_header() && offset < before.range.end + MIN_FETCH_BYTES => {
                before.range.end..before.range.end + HEADER_BYTES
            }
            _ => offset..offset + MIN_FETCH_BYTES,
        }
    }

    /// The range in which the segments that overlap `range` have their starts.
    fn starts_overlapping(&self, range: &Range<u64>) -> Range<u64> {
        if range.is_empty() {
            return 0..0;
        }
        match self.last_before(range.start) {
            Some(before) if before.range.end > range.start => before.range.start..range.end,
            _ => range.clone(),
        }
    }

    /// The parts of `range` that no segment covers.
    fn gaps(&self, range: Range<u64>) -> Vec<Range<u64>> {
        let mut gaps = Vec::new();
        let mut covered_until = range.start;
        for (&start, segment) in self.by_start.range(self.starts_overlapping(&range)) {
            if covered_until < start {
                gaps.push(covered_until..start);
            }
            covered_until = segment.range.end;
        }
        if covered_until < range.end {
            gaps.push(covered_until..range.end);
        }
        gaps
    }

    /// Makes the segments that overlap `range` the most recently read, and returns them.
    fn mark_as_read(&mut self, range: Range<u64>) -> Vec<Segment> {
        let mut overlapping = Vec::new();
        for (&start, segment) in self.by_start.range_mut(self.starts_overlapping(&range)) {
            overlapping.push(segment.clone());
            if segment.is_header() {
                continue;
            }

            if let Some(earlier_read) = segment.last_read {
                self.starts_by_last_read.remove(&earlier_read);
            } else {
                self.droppable_bytes += segment.size();
            }
            self.read_count += 1;
            segment.last_read = Some(self.read_count);
            self.starts_by_last_read.insert(self.read_count, start);
        }
        overlapping
    }

    fn drop_least_recently_read(&mut self) {
        while self.droppable_bytes > KEPT_BYTES
            && let Some((_, start)) = self.starts_by_last_read.pop_first()
        {
            if let Some(segment) = self.by_start.remove(&start) {
                self.droppable_bytes -= segment.size();
            }
        }
    }
}
