//! Reads files as batches of rows. Loads, Arrow batches, dry runs, `inspect` and maps all read through a [`Scan`].
//!
//! A scan has indexed its *sources*, and knows how many *splits* each has. A split is the least that can be read by
//! itself, such as one time and level of a GRIB file, one transcription, or one row group.
//!
//! A scan fails with [`Error::Rejected`](crate::Error::Rejected) if a file is bad, and then its other files can still be
//! read. Any other error means that the environment is bad, or that the scan was cancelled.

pub(crate) mod grids;
pub(crate) mod parquet;
pub(crate) mod rainfall;

use std::ops::Range;
use std::sync::Arc;

use ::grids::DecodingNotes;
use serde::{Deserialize, Serialize};
use store::Digest;
use table::{Batch, Query};

use crate::{Notice, Result};

/// Some consecutive splits of one source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SplitRange {
    /// The index of the source in its scan.
    pub source: usize,
    pub splits: Range<usize>,
}

/// What one step of a [`Reader`] gives.
#[derive(Default)]
pub(crate) struct Chunk {
    pub source: usize,
    /// The batches of each table. Only rainfall has more than one table.
    pub tables: Vec<Vec<Batch>>,
    /// How many files have been read to their end with this step.
    pub files: usize,
    /// The digests of all chunks of a source add up to one that identifies the version that was read.
    pub digest: Digest,
    /// The bad files that the scan has left out by itself.
    pub rejected: Vec<Notice>,
    /// What decoding shows of the file at this URI. The notes are complete once all its batches have been read.
    pub notes: Option<(String, DecodingNotes)>,
}

/// Gives chunks in the order of their splits. It must not be used after an error.
pub(crate) type Reader = Box<dyn Iterator<Item = Result<Chunk>> + Send>;

pub(crate) trait Scan: Send + Sync {
    /// The splits that may have rows which pass the filters of `query`.
    fn splits(&self, query: &Query) -> Result<Vec<SplitRange>>;

    /// Reads the columns of `query`. Unless that wants everything, the `ranges` are those that [`Self::splits`] gave
    /// for it, and rows that do not pass may still be among the result.
    fn read(self: Arc<Self>, ranges: Vec<SplitRange>, query: &Query) -> Reader;

    /// Says why the rows of `range` cannot be used, if they cannot. If it `is_suspect`, every value is read to find
    /// out. Otherwise it has just been read without error, and the only question is whether its file has changed.
    fn find_fault(&self, _range: &SplitRange, _is_suspect: bool) -> Result<Option<Notice>> {
        Ok(None)
    }

    /// Whether any source is read over the network.
    fn is_remote(&self) -> bool {
        false
    }

    /// Starts to fetch the first bytes that reading these ranges will need.
    fn prefetch(&self, _ranges: &[SplitRange]) {}

    /// Frees what is held for a source that will not be read again.
    fn close(&self, _source: usize) {}
}
