//! Reads ranges of gridded files in order. It opens several files at a time, and fetches remote ones ahead.

use std::collections::VecDeque;
use std::sync::Arc;

use rayon::prelude::*;
use store::Digest;
use table::{Query, SourceError};

use super::read_ahead::ReadAhead;
use super::{GridScan, GridSource, OpenFile, Purpose};
use crate::scan::{Chunk, SplitRange};
use crate::threads::on_io_threads_if;
use crate::{Error, Result};

/// Files are opened in groups, on all threads. A group has up to this many files, and up to this many bytes.
const GROUP_FILES: usize = 32;
const GROUP_BYTES: u64 = 64 << 20;
/// The first bytes of remote files are fetched this many groups ahead.
const GROUPS_AHEAD: usize = 4;

pub(super) struct GridReader {
    scan: Arc<GridScan>,
    query: Query,
    /// The ranges whose files are not open yet.
    waiting: VecDeque<SplitRange>,
    open: VecDeque<OpenRange>,
    read_ahead: ReadAhead,
}

/// The splits of an open file that are still to be read.
struct OpenRange {
    range: SplitRange,
    file: Arc<OpenFile>,
    digest: Digest,
}

impl GridReader {
    pub fn new(scan: Arc<GridScan>, ranges: Vec<SplitRange>, query: Query) -> Self {
        Self { scan, query, waiting: ranges.into(), open: VecDeque::new(), read_ahead: ReadAhead::default() }
    }

    fn open_next_group(&mut self) -> Result<()> {
        let waiting = self.waiting.make_contiguous();
        let files = open_group(&self.scan, waiting, self.query.wants_everything())?;
        let ranges: Vec<_> = self.waiting.drain(..files.len()).collect();
        let narrowed = ranges.into_par_iter().zip(files).map(|(range, file)| {
            let source = range.source;
            self.narrow(range, file).map_err(|cause| Error::reading(&self.scan.sources[source].file.uri, cause))
        });
        let (ranges, files): (Vec<_>, Vec<_>) = narrowed.collect::<Result<Vec<_>>>()?.into_iter().unzip();
        start_fetches(&self.scan, &ranges, &files, &mut self.read_ahead);

        let opened = ranges.into_par_iter().zip(files).map(|(range, file)| {
            let source = &self.scan.sources[range.source].file;
            let mut digest = Digest::default();
            if self.scan.files.purpose == Purpose::Load {
                digest = file
                    .index
                    .content()
                    .digest(source, &self.scan.share(&range))
                    .map_err(|cause| Error::reading(&source.uri, cause))?;
            }
            Ok(OpenRange { range, file, digest })
        });
        self.open = opened.collect::<Result<_>>()?;
        Ok(())
    }

    /// Leaves out the splits that the query's filters rule out, and keeps the columns that it lacks from being fetched.
    fn narrow(&self, mut range: SplitRange, file: Arc<OpenFile>) -> grids::Result<(SplitRange, Arc<OpenFile>)> {
        if self.query.wants_everything() {
            return Ok((range, file));
        }
        let narrowed = file.narrowed(
            &self.scan.files.selection,
            &self.scan.query_for(&self.scan.sources[range.source], &self.query),
        )?;
        range.splits = 0..narrowed.scan.summary().splits;
        Ok((range, Arc::new(narrowed)))
    }

    fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        self.scan.files.cancel.check()?;
        if self.open.is_empty() && !self.waiting.is_empty() {
            self.open_next_group()?;
        }
        let Some(current) = self.open.front_mut() else { return Ok(None) };
        let source = &self.scan.sources[current.range.source];
        let file_scan = &current.file.scan;
        let mut chunk = Chunk { source: current.range.source, tables: vec![Vec::new()], ..Chunk::default() };

        if let Some(split) = current.range.splits.next() {
            self.read_ahead.advance();
            let mut batch = file_scan.read(split).map_err(|cause| Error::reading(&source.file.uri, cause))?;
            for change in self.scan.changes(&source.changes) {
                change.apply(&mut batch).map_err(|cause| Error::reading(&source.file.uri, cause))?;
            }
            self.scan.add_provenance(source, &mut batch);
            batch.retain(|key| self.query.wants(key));
            let uri = Arc::<str>::from(source.file.uri.as_str());
            batch.check_reads(move |column| column.map_err(|cause| name_the_file(&uri, cause)));
            chunk.tables[0].push(batch);
        }

        if current.range.splits.is_empty() {
            let summary = file_scan.summary();
            chunk.files = usize::from(current.range.splits.end == summary.splits);
            chunk.digest = current.digest;
            chunk.notes = Some((source.file.uri.clone(), summary.decoding_notes.clone()));
            self.scan.files.keep_fetched_if_room(&source.file);
            // The file and its caches are freed as soon as its batches are.
            self.open.pop_front();
        }
        Ok(Some(chunk))
    }
}

impl Iterator for GridReader {
    type Item = Result<Chunk>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_chunk().transpose()
    }
}

fn name_the_file(uri: &str, cause: SourceError) -> SourceError {
    Box::new(Error::reading(uri, table::Error::Source(cause)))
}

/// Asks for the first bytes of ranges that no reader has begun.
pub(super) fn prefetch(scan: &GridScan, ranges: &[SplitRange]) {
    // Opening an archive would unpack it.
    let ranges: Vec<_> = ranges.iter().filter(|range| !scan.sources[range.source].is_packed).cloned().collect();
    if !ranges.is_empty()
        && let Ok(files) = open_group(scan, &ranges, true)
    {
        start_fetches(scan, &ranges, &files, &mut ReadAhead::default());
    }
}

/// Opens the files of the first group of `ranges`, and asks for the first bytes of the next few groups.
fn open_group(scan: &GridScan, ranges: &[SplitRange], wants_everything: bool) -> Result<Vec<Arc<OpenFile>>> {
    let group = first_groups(scan, ranges, 1);
    let mut must_wait = false;
    for (index, range) in first_groups(scan, ranges, GROUPS_AHEAD).iter().enumerate() {
        let is_here =
            scan.files.fetch_for_values(&scan.sources[range.source].file, wants_everything && scan.is_whole(range));
        must_wait |= !is_here && index < group.len();
    }
    let open = |range: &SplitRange| {
        scan.open(range).map_err(|cause| Error::reading(&scan.sources[range.source].file.uri, cause))
    };
    on_io_threads_if(must_wait, || group.par_iter().map(open).collect())
}

/// As many of `ranges` as make `count` groups, and at least one.
fn first_groups<'a>(scan: &GridScan, ranges: &'a [SplitRange], count: usize) -> &'a [SplitRange] {
    let mut bytes = 0;
    let mut length = 0;
    for range in ranges.iter().take(count * GROUP_FILES) {
        let GridSource { file, values, is_packed, .. } = &scan.sources[range.source];
        // Of a remote file, only what is selected is fetched.
        bytes += if file.is_remote() && !is_packed { file.size.min(4 * values) } else { file.size };
        if bytes > count as u64 * GROUP_BYTES {
            break;
        }
        length += 1;
    }
    &ranges[..length.max(1)]
}

fn start_fetches(scan: &GridScan, ranges: &[SplitRange], files: &[Arc<OpenFile>], read_ahead: &mut ReadAhead) {
    for (range, file) in ranges.iter().zip(files) {
        if scan.sources[range.source].file.is_remote() {
            read_ahead.add(file.clone(), range.splits.clone());
        }
    }
}
