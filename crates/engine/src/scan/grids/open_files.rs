//! Opens gridded files, and keeps what it can of them between reading their headers and reading their values.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use grids::{FileIndex, FileScan, Input, Selection, TimeRanges};
use serde::{Deserialize, Serialize};
use store::{Content, FileMeta};
use table::Query;

use crate::Cancel;
use crate::threads::lock;

/// The first few files stay open, which saves a small load from reading their headers twice.
const KEPT_FILES: usize = 4;
/// Archives stay open up to these limits, which saves unpacking them twice.
const KEPT_ARCHIVES: usize = 32;
const KEPT_UNPACKED_BYTES: u64 = 8 << 30;
/// Remote files of which everything is selected are fetched whole with their headers, up to this much in all.
const EARLY_BYTES: u64 = 2 << 30;

/// A file's headers, and what the selection takes from it.
pub(crate) struct OpenFile {
    /// The URI and the content of the file, and of any that are merged with it.
    inputs: Vec<(String, Content)>,
    pub index: Arc<FileIndex>,
    pub scan: FileScan,
    /// The times that are left out although the selection takes them.
    pub skipped_times: TimeRanges,
}

impl OpenFile {
    /// Opens a file afresh, with nothing of it left out.
    pub fn of(file: &FileMeta, selection: &Selection) -> grids::Result<Self> {
        Self::of_inputs(vec![(file.uri.clone(), file.open()?)], selection, &TimeRanges::default())
    }

    fn of_inputs(
        inputs: Vec<(String, Content)>,
        selection: &Selection,
        skipped_times: &TimeRanges,
    ) -> grids::Result<Self> {
        let borrowed: Vec<_> = inputs.iter().map(|(uri, content)| Input { uri, content }).collect();
        let index = Arc::new(FileIndex::open(&borrowed, selection)?);
        let scan = index.scan(&skipping(selection, skipped_times), &Query::default())?;
        Ok(Self { inputs, index, scan, skipped_times: skipped_times.clone() })
    }

    /// What another selection takes from the same bytes. The headers are read again only if it reads them otherwise.
    pub fn scan_with(&self, ours: &Selection, other: &Selection) -> grids::Result<FileScan> {
        let is_remote = self.inputs.iter().any(|(uri, _)| store::is_remote(uri));
        let may_lack_variables = is_remote && other.variables != ours.variables;
        if other.indexes_like(ours) && !may_lack_variables {
            return self.index.scan(other, &Query::default());
        }
        Ok(Self::of_inputs(self.inputs.clone(), other, &TimeRanges::default())?.scan)
    }

    /// The same file with a scan that also skips what `query` does not want.
    pub(super) fn narrowed(&self, selection: &Selection, query: &Query) -> grids::Result<Self> {
        let scan = self.index.scan(&skipping(selection, &self.skipped_times), query)?;
        Ok(Self {
            inputs: self.inputs.clone(),
            index: self.index.clone(),
            scan,
            skipped_times: self.skipped_times.clone(),
        })
    }
}

fn skipping<'a>(selection: &'a Selection, times: &TimeRanges) -> Cow<'a, Selection> {
    let mut selection = Cow::Borrowed(selection);
    if !times.is_empty() {
        selection.to_mut().skipped_times = times.clone();
    }
    selection
}

/// What happens after the headers are read, which decides what is worth fetching and keeping.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Purpose {
    /// Nothing is loaded.
    Inspect,
    /// Other processes load the files.
    Plan,
    /// This process loads them.
    #[default]
    Load,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct OpenFiles {
    pub selection: Arc<Selection>,
    #[serde(skip)]
    pub purpose: Purpose,
    #[serde(skip)]
    pub cancel: Cancel,
    #[serde(skip)]
    kept: Mutex<HashMap<String, Arc<OpenFile>>>,
    /// Remote files, with what has been fetched of them.
    #[serde(skip)]
    fetched: Mutex<HashMap<String, Content>>,
    #[serde(skip)]
    early_bytes: AtomicU64,
}

impl OpenFiles {
    pub fn new(selection: Arc<Selection>, purpose: Purpose, cancel: Cancel) -> Arc<Self> {
        Arc::new(Self { selection, purpose, cancel, ..Self::default() })
    }

    pub fn content(&self, file: &FileMeta) -> io::Result<Content> {
        if !file.is_remote() {
            return file.open();
        }
        let mut fetched = lock(&self.fetched);
        if !fetched.contains_key(&file.uri) {
            fetched.insert(file.uri.clone(), file.open()?);
        }
        Ok(fetched[&file.uri].clone())
    }

    /// Reads the headers, unless the file is still open.
    pub fn open(&self, file: &FileMeta) -> grids::Result<Arc<OpenFile>> {
        self.open_with(file, &[], &TimeRanges::default())
    }

    /// Does the same with the files that are `merged` with it, and leaves out some times.
    pub fn open_with(
        &self,
        file: &FileMeta,
        merged: &[FileMeta],
        skipped: &TimeRanges,
    ) -> grids::Result<Arc<OpenFile>> {
        let is_the_same =
            |opened: &&Arc<OpenFile>| opened.skipped_times == *skipped && opened.inputs.len() == 1 + merged.len();
        if let Some(opened) = lock(&self.kept).get(&file.uri).filter(is_the_same) {
            return Ok(opened.clone());
        }
        let all = || std::iter::once(file).chain(merged);
        let inputs = all().map(|file| Ok((file.uri.clone(), self.content(file)?))).collect::<io::Result<_>>()?;
        match OpenFile::of_inputs(inputs, &self.selection, skipped) {
            Ok(opened) => Ok(Arc::new(opened)),
            Err(cause) => {
                // A file that is still being written would be blamed for the wrong thing.
                all().try_for_each(FileMeta::check_unchanged)?;
                Err(cause)
            }
        }
    }

    /// Starts to fetch a remote file whose headers are about to be read. Returns whether all of it is here by now.
    pub(super) fn fetch_for_headers(&self, file: &FileMeta) -> bool {
        let mut wants_all = self.purpose == Purpose::Load && self.selection.takes_everything();
        if wants_all {
            let fetched_before = self.early_bytes.fetch_add(file.size, Relaxed);
            wants_all = store::has_room_to_keep() && fetched_before < EARLY_BYTES;
        }
        self.fetch_start(file, wants_all)
    }

    /// Does the same for a file whose values are about to be read, whole or in part.
    pub(super) fn fetch_for_values(&self, file: &FileMeta, is_whole: bool) -> bool {
        self.fetch_start(file, is_whole && self.selection.takes_everything())
    }

    fn fetch_start(&self, file: &FileMeta, wants_all: bool) -> bool {
        if !file.is_remote() {
            return true;
        }
        let Ok(Content::File(reader)) = self.content(file) else { return false };
        reader.prefetch_start(wants_all);
        reader.is_fully_requested()
    }

    /// Keeps the file open until it is [closed](Self::close).
    pub(super) fn keep_open(&self, file: &FileMeta, opened: &Arc<OpenFile>) {
        lock(&self.kept).insert(file.uri.clone(), opened.clone());
    }

    pub fn keep_open_if_room(&self, file: &FileMeta, opened: &Arc<OpenFile>) {
        let mut kept = lock(&self.kept);
        let unpacked = opened.index.unpacked_bytes();
        let all_unpacked = unpacked + kept.values().map(|other| other.index.unpacked_bytes()).sum::<u64>();
        let most = if unpacked > 0 { KEPT_ARCHIVES } else { KEPT_FILES };
        if kept.is_empty() || kept.len() < most && all_unpacked <= KEPT_UNPACKED_BYTES {
            kept.insert(file.uri.clone(), opened.clone());
        }
    }

    pub fn close(&self, file: &FileMeta) {
        // Freeing a file can take a while, so it happens after the lock is released.
        let closed = lock(&self.kept).remove(&file.uri);
        drop(closed);
    }

    pub fn drop_fetched(&self, file: &FileMeta) {
        if file.is_remote() {
            lock(&self.fetched).remove(&file.uri);
        }
    }

    /// Keeps what has been fetched of a file that may be read again, if there is room.
    pub fn keep_fetched_if_room(&self, file: &FileMeta) {
        if file.is_remote() && !(self.purpose == Purpose::Load && store::has_room_to_keep()) {
            self.drop_fetched(file);
        }
    }
}
