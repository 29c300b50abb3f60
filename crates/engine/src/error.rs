//! Why a whole load fails. A bad file is not such a reason: it is rejected, and the others load.

use std::path::{Path, PathBuf};

use crate::Notice;

/// A result whose error is this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// A load that did not finish. The same load resumes it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The request makes no sense, whatever the files hold.
    #[error("{0}")]
    Usage(String),
    /// The selection matches nothing, or clashes with what the output holds.
    #[error("{0}")]
    Selection(String),
    /// One of the files of [`Batches`](crate::Batches) is bad.
    #[error("{0}")]
    Rejected(Notice),
    /// A file that shares periods with others has turned out to be bad after they were planned.
    #[error("{0}; other files share its periods, so plan them again without it")]
    Damaged(Notice),
    /// The machine or the network failed while this file was read, as when a disk is full. The file may be sound.
    #[error("cannot read {0}")]
    Environment(Notice),
    /// A [`Cancel`](crate::Cancel) has stopped the work.
    #[error("the work was cancelled")]
    Cancelled,
    /// The types of the data do not fit those of a BigQuery table.
    #[error("cannot load into {table}: {cause}")]
    Conflict {
        /// The table.
        table: String,
        /// Which column, and what to do.
        cause: String,
    },
    /// BigQuery refuses a row.
    #[error("BigQuery refuses a row of {uri}: {cause}")]
    RowRefused {
        /// The file that it came from.
        uri: String,
        /// What BigQuery said.
        cause: String,
    },
    /// A cloud service has failed or refused.
    #[error("{name}: {cause}")]
    Service {
        /// The table, bucket or subscription.
        name: String,
        /// What the service said, and what to do.
        cause: net::Error,
    },
    /// The inputs cannot be listed or fetched, or the output cannot be written.
    #[error(transparent)]
    Store(#[from] store::Error),
    /// A Parquet file cannot be written.
    #[error("cannot write {}: {cause}", path.display())]
    Write {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        cause: table::Error,
    },
    /// A record in the output cannot be read.
    #[error("cannot read the record {}: {cause}", path.display())]
    Record {
        /// The record.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// SLURM, Beam or DuckDB cannot be used, or its jobs have failed.
    #[error("{0}")]
    Runner(String),
    /// The system refused to start threads.
    #[error("cannot start the worker threads: {0}")]
    Threads(#[from] rayon::ThreadPoolBuildError),
}

impl Error {
    /// Names the file that a reader has failed on, and keeps bad input apart from a bad environment.
    pub(crate) fn reading(uri: &str, error: impl Into<grids::Error>) -> Self {
        match error.into() {
            grids::Error::BadInput(cause) => Self::Rejected(Notice::new(uri, cause)),
            grids::Error::Environment(cause) => Self::Environment(Notice::new(uri, cause)),
        }
    }

    /// The same error for a file that shares periods with others, which cannot simply go on without it.
    pub(crate) fn into_damage(self) -> Self {
        match self {
            Self::Rejected(notice) => Self::Damaged(notice),
            other => other,
        }
    }

    /// A failure to turn a batch of the file at `uri` into Arrow arrays.
    pub(crate) fn decoding(uri: &str, cause: table::Error) -> Self {
        Self::of_scan(cause).unwrap_or_else(|cause| Self::reading(uri, cause))
    }

    /// A failure of the Parquet writer.
    pub(crate) fn writing(path: &Path, cause: table::Error) -> Self {
        Self::of_scan(cause).unwrap_or_else(|cause| Self::Write { path: path.to_owned(), cause })
    }

    /// A batch reads its columns only when they are needed, so its error may hold that of the scan.
    fn of_scan(error: table::Error) -> std::result::Result<Self, table::Error> {
        match error {
            table::Error::Source(cause) => cause.downcast().map(|ours| *ours).map_err(table::Error::Source),
            other => Err(other),
        }
    }

    /// Whether the same work may succeed later, without anything being changed but the environment.
    pub(crate) fn is_of_the_environment(&self) -> bool {
        matches!(self, Self::Environment(_) | Self::Store(_) | Self::Service { .. } | Self::Write { .. })
    }
}

impl From<grids::InvalidOption> for Error {
    fn from(error: grids::InvalidOption) -> Self {
        Self::Usage(error.to_string())
    }
}
