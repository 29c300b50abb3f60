//! The rows of gridded files as Arrow record batches.
//!
//! The caller's thread walks through the splits, which decodes nothing, and hands them to a pool in pieces of work. The
//! pool never waits for the caller, so batches that are dropped leave nothing running.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};

use arrow_array::RecordBatch;
use grids::Selection;
use rayon::ThreadPool;
use table::{Batch, Expander, Query, Schema, TextLayout};

use super::{GridFiles, Read, Wanted};
use crate::scan::grids::GridScan;
use crate::scan::{Reader, Scan, SplitRange};
use crate::{Cancel, Error, Notice, Result, threads};

/// Batches with fewer rows than this are joined, until they have so many, or until they are so many.
const FEW_ROWS: usize = 1 << 16;
const MOST_JOINED: usize = 64;
/// Decoding runs ahead by up to this many pieces of work for each thread, and by about this many bytes.
const AHEAD_PER_THREAD: usize = 2;
const AHEAD_BYTES: usize = 96 << 20;

type RecordBatches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// The rows that a load would write, file by file. Every batch has all columns.
///
/// A bad file gives one [`Error::Rejected`], after which the others follow. If only decoding shows the damage, that
/// comes after the file's sound rows. Any other error is the last item.
pub struct Batches {
    files: GridFiles,
    schema: Schema,
    query: Query,
    expander: Arc<Expander>,
    pool: ThreadPool,
    /// The files whose splits have not all been handed to the pool.
    waiting: Vec<SplitRange>,
    reader: Option<Reader>,
    /// The work that the pool has, in order, each with about the bytes that it will take.
    ahead: VecDeque<(Receiver<RecordBatches>, usize)>,
    current: RecordBatches,
    /// The URIs of the files that have been reported as bad.
    rejected: HashSet<String>,
}

/// Consecutive batches, each with the index of its source.
#[derive(Default)]
struct Work {
    batches: Vec<Batch>,
    sources: Vec<usize>,
    /// The sources whose last split is among them.
    ending: Vec<usize>,
    /// What has kept the reader from going on.
    error: Option<Error>,
}

impl Batches {
    /// Lists `inputs`, which are as those of a [`Load`](crate::Load), and reads their headers.
    pub fn open(inputs: impl IntoIterator<Item = impl Into<String>>, selection: &Selection) -> Result<Self> {
        let files = Read { selection: selection.clone(), ..Read::new(inputs) }.open(&|_| {})?;
        let mut batches = files.batches(&Wanted::default(), TextLayout::Plain)?;
        batches.current =
            Box::new(files.summary.rejected.clone().into_iter().map(|notice| Err(Error::Rejected(notice))));
        Ok(batches)
    }

    pub(super) fn of(files: &GridFiles, wanted: &Wanted, texts: TextLayout) -> Result<Self> {
        let (schema, query) = wanted.in_table(&files.scan.schema)?;
        Ok(Self {
            files: files.clone(),
            expander: Arc::new(Expander::new(schema.clone(), texts)),
            pool: threads::pool(files.threads)?,
            waiting: files.scan.splits(&query)?,
            schema,
            query,
            reader: None,
            ahead: VecDeque::new(),
            current: Box::new(std::iter::empty()),
            rejected: HashSet::new(),
        })
    }

    /// The columns of the batches.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The switch that stops the batches from another thread.
    pub fn cancel(&self) -> Cancel {
        self.files.scan.files.cancel.clone()
    }

    fn run_ahead(&mut self) {
        let most = AHEAD_PER_THREAD * self.pool.current_num_threads();
        while !self.waiting.is_empty()
            && self.ahead.len() < most
            && self.ahead.iter().map(|(_, bytes)| bytes).sum::<usize>() < AHEAD_BYTES
        {
            let scan = self.files.scan.clone();
            let reader = self.reader.get_or_insert_with(|| scan.clone().read(self.waiting.clone(), &self.query));
            let work = self.pool.install(|| Work::next_of(reader));

            self.waiting.drain(..work.ending.len());
            if let Some(error) = &work.error {
                self.reader = None;
                if !matches!(error, Error::Rejected(notice) if self.files.leave_out(notice, &mut self.waiting)) {
                    self.waiting.clear();
                }
            }
            let (sender, receiver) = mpsc::channel();
            self.ahead.push_back((receiver, work.batches.iter().map(Batch::estimated_bytes).sum()));
            let expander = self.expander.clone();
            self.pool.spawn_fifo(move || drop(sender.send(work.run(&scan, &expander))));
        }
    }

    fn next_or_error(&mut self) -> Option<Result<RecordBatch>> {
        loop {
            if let Some(batch) = self.current.next() {
                return Some(batch);
            }
            self.run_ahead();
            let (receiver, _) = self.ahead.pop_front()?;
            self.current = receiver.recv().expect("decoders do not panic");
            self.run_ahead();
        }
    }
}

impl Iterator for Batches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            match self.next_or_error()? {
                Err(Error::Rejected(Notice { uri, .. })) if self.rejected.contains(&uri) => {}
                Err(Error::Rejected(notice)) => {
                    self.rejected.insert(notice.uri.clone());
                    return Some(Err(Error::Rejected(notice)));
                }
                Err(error) => {
                    self.waiting.clear();
                    self.ahead.clear();
                    self.current = Box::new(std::iter::empty());
                    return Some(Err(error));
                }
                batch => return Some(batch),
            }
        }
    }
}

impl Work {
    /// One large batch, or small ones that make up about one record batch. A large one may follow those.
    fn next_of(reader: &mut Reader) -> Self {
        let mut work = Self::default();
        let mut rows = 0;
        while rows < FEW_ROWS && work.batches.len() < MOST_JOINED {
            match reader.next() {
                Some(Ok(chunk)) => {
                    for batch in chunk.tables.into_iter().flatten().filter(|batch| batch.rows() > 0) {
                        rows += batch.rows();
                        work.batches.push(batch);
                        work.sources.push(chunk.source);
                    }
                    work.ending.extend((chunk.files > 0).then_some(chunk.source));
                }
                Some(Err(error)) => return Self { error: Some(error), ..work },
                None => break,
            }
        }
        work
    }

    fn run(self, scan: &GridScan, expander: &Expander) -> RecordBatches {
        let are_small = self.batches.len() > 1 && self.batches.iter().all(|batch| batch.rows() < FEW_ROWS);
        let expand = |(batch, &source): (&Batch, &usize)| {
            let uri = scan.sources[source].file.uri.clone();
            match expander.expand(batch) {
                Ok(batches) => Box::new(batches.map(move |batch| batch.map_err(|cause| Error::decoding(&uri, cause)))),
                Err(cause) => Box::new(std::iter::once(Err(Error::decoding(&uri, cause)))) as RecordBatches,
            }
        };
        // If joining fails, the batches are expanded one by one, so that only those of the bad file are lost.
        let pieces: Vec<RecordBatches> = match are_small.then(|| expander.join(&self.batches)) {
            Some(Ok(joined)) => vec![Box::new(std::iter::once(Ok(joined)))],
            _ => self.batches.iter().zip(&self.sources).map(expand).collect(),
        };

        let changes = self.ending.iter().filter_map(|&source| scan.check_unchanged(source).err());
        let errors: Vec<_> = changes.chain(self.error).map(Err).collect();
        self.ending.iter().for_each(|&source| scan.close(source));
        Box::new(pieces.into_iter().flatten().chain(errors))
    }
}
