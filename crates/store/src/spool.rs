//! Temporary files without names, in which downloads and unpacked chunks wait to be read.
//!
//! Many downloads share one file, which the system frees when the last range of it is dropped.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError, Weak};
use std::{env, io};

use bytes::Bytes;
use futures::TryStreamExt;
use futures::stream::BoxStream;
use net::{Error, ErrorKind, PerProcess, Result};

use crate::file_range::FileRange;

/// Downloads share a file until it is this large.
const FILE_BYTES: u64 = 256 << 20;
/// A download of up to this size counts as a header.
pub(crate) const HEADER_BYTES: u64 = 64 << 10;
/// The most that is kept for later, however large the disk is.
const MAX_KEPT_BYTES: u64 = 64 << 30;

/// Headers are kept for longer than data, so they have files to themselves.
#[derive(Default)]
struct Spool {
    data_files: Vec<SpoolFile>,
    header_files: Vec<SpoolFile>,
}

struct SpoolFile {
    file: Weak<File>,
    /// How much of it has been reserved.
    length: u64,
}

impl SpoolFile {
    fn is_in_use(&self) -> bool {
        self.file.strong_count() > 0
    }
}

fn spool() -> MutexGuard<'static, Spool> {
    // A forked process must not write into the files that its parent still fills.
    static SPOOL: PerProcess<Mutex<Spool>> = PerProcess::new(Mutex::default);
    SPOOL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether more downloads may be kept for later: they take up to half of the temporary folder's free space.
pub fn has_room_to_keep() -> bool {
    static LIMIT: LazyLock<u64> = LazyLock::new(|| {
        let free_bytes = rustix::fs::statvfs(env::temp_dir()).map_or(0, |disk| disk.f_bavail * disk.f_frsize);
        MAX_KEPT_BYTES.min(free_bytes / 2)
    });

    let spool = spool();
    let files = spool.data_files.iter().chain(&spool.header_files);
    let used_bytes: u64 = files.filter(|file| file.is_in_use()).map(|file| file.length).sum();
    used_bytes < *LIMIT
}

/// Copies `bytes` into the spool.
pub(crate) fn write(bytes: &[u8]) -> Result<FileRange> {
    let reservation = Reservation::of_size(bytes.len() as u64)?;
    reservation.append(bytes)?;
    Ok(reservation.into_range())
}

/// The space in the spool for one download, which several requests may fill in turn.
pub(crate) struct Reservation {
    file: Arc<File>,
    start: u64,
    /// `None` if it is not known beforehand.
    size: Option<u64>,
    filled: AtomicU64,
}

impl Reservation {
    /// Reserves `size` bytes at the end of a shared file.
    pub fn of_size(size: u64) -> Result<Self> {
        let mut spool = spool();
        let files = if size <= HEADER_BYTES { &mut spool.header_files } else { &mut spool.data_files };

        if let Some(last) = files.last_mut()
            && last.length < FILE_BYTES
            && let Some(file) = last.file.upgrade()
        {
            let start = last.length;
            last.length += size;
            return Ok(Self::new(file, start, Some(size)));
        }

        let file = new_file()?;
        files.retain(SpoolFile::is_in_use);
        files.push(SpoolFile { file: Arc::downgrade(&file), length: size });
        Ok(Self::new(file, 0, Some(size)))
    }

    /// Reserves a file of its own, in which the download can grow.
    pub fn of_unknown_size() -> Result<Self> {
        Ok(Self::new(new_file()?, 0, None))
    }

    fn new(file: Arc<File>, start: u64, size: Option<u64>) -> Self {
        Self { file, start, size, filled: AtomicU64::new(0) }
    }

    /// How many bytes have arrived.
    pub fn filled(&self) -> u64 {
        self.filled.load(Relaxed)
    }

    /// Appends `body`, which must bring exactly the rest.
    pub async fn fill(&self, mut body: BoxStream<'static, Result<Bytes>>) -> Result<()> {
        while self.size != Some(self.filled()) {
            match body.try_next().await? {
                Some(frame) => self.append(&frame)?,
                None if self.size.is_none() => break,
                None => return Err(Error::new(ErrorKind::Transient, "the reply was cut off")),
            }
        }
        Ok(())
    }

    fn append(&self, bytes: &[u8]) -> Result<()> {
        let length = bytes.len() as u64;
        if self.size.is_some_and(|size| self.filled() + length > size) {
            return Err(Error::new(ErrorKind::Refused, "the server sent more than was asked for"));
        }
        self.file.write_all_at(bytes, self.start + self.filled()).map_err(spool_error)?;
        self.filled.fetch_add(length, Relaxed);
        Ok(())
    }

    /// What has arrived.
    pub fn into_range(self) -> FileRange {
        FileRange::new(self.file, self.start, self.filled.into_inner())
    }
}

fn new_file() -> Result<Arc<File>> {
    tempfile::tempfile().map(Arc::new).map_err(spool_error)
}

fn spool_error(error: io::Error) -> Error {
    Error::from(error).during(format_args!("cannot keep a download in {} (TMPDIR)", env::temp_dir().display()))
}
