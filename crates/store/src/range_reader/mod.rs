//! Bytes that can be read by range, from any thread, wherever they are.

#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::iter::once;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use tempfile::{SpooledData, SpooledTempFile};

use crate::digest::{Digest, Share};
use crate::file_meta::{FileMeta, Version};
use crate::file_range::{FileRange, check_bounds, merge_ranges};
use crate::outage::{Outage, outage_error};
use crate::remote::download::{Download, KEPT_BYTES};
use crate::remote::{fetch, whole_files};
use crate::spool;

/// Up to this size, one read of the whole costs less than the reads of its headers.
const SMALL_FILE_BYTES: u64 = 256 << 10;
/// A cursor fetches a remote file in steps of this size.
const STEP_BYTES: u64 = 8 << 20;
const STEPS_AHEAD: u64 = 8;
/// The largest sidecar. The index of a file of 10,000 fields takes 2 MB.
const MAX_SIDECAR_BYTES: usize = 64 << 20;

/// The content of a file. Clones are cheap and share it.
///
/// Files are not mapped into memory: one that shrank during a load would kill the process.
#[derive(Clone)]
pub struct RangeReader {
    backend: Backend,
    size: u64,
    outage: Outage,
}

#[derive(Clone)]
enum Backend {
    Memory(Bytes),
    File(FileRange),
    /// The content begins at `start` in the remote file.
    Remote {
        download: Arc<Download>,
        start: u64,
    },
}

impl RangeReader {
    /// So much of its start tells the format of nearly every file.
    pub const START_BYTES: usize = 2048;

    /// Opens a listed local file.
    pub fn open(file: &FileMeta) -> io::Result<Self> {
        let content = FileRange::new(File::open(&file.uri)?, 0, file.size);
        if file.size <= SMALL_FILE_BYTES {
            return Ok(Self::from(content.read_up_to(0, file.size)?));
        }
        Ok(Self::of_file_range(content, Outage::default()))
    }

    /// Opens a listed remote file, without fetching anything yet.
    pub(crate) fn of_remote(file: &FileMeta, outage: Outage) -> Self {
        if let Some(content) = whole_files::get(&file.uri, &file.etag) {
            return Self::of_file_range(content, outage);
        }
        let version = Version { size: file.size, etag: file.etag.clone() };
        let download = Arc::new(Download::new(&file.uri, version, outage.clone()));
        Self { backend: Backend::Remote { download, start: 0 }, size: file.size, outage }
    }

    pub(crate) fn of_file_range(content: FileRange, outage: Outage) -> Self {
        Self { size: content.size(), backend: Backend::File(content), outage }
    }

    /// Keeps what `fill` writes: in memory if it is small, else in a temporary file that has no name.
    pub fn spool<E: From<io::Error>>(fill: impl FnOnce(&mut (dyn Write + Send)) -> Result<(), E>) -> Result<Self, E> {
        let file = tempfile::spooled_tempfile(SMALL_FILE_BYTES as usize);
        let mut writer = io::BufWriter::with_capacity(SMALL_FILE_BYTES as usize, TempWriter(file));
        fill(&mut writer)?;

        let TempWriter(mut file) = writer.into_inner().map_err(io::IntoInnerError::into_error)?;
        let size = file.stream_position()?;
        Ok(match file.into_inner() {
            SpooledData::InMemory(bytes) => Self::from(Bytes::from(bytes.into_inner())),
            SpooledData::OnDisk(file) => Self::of_file_range(FileRange::new(file, 0, size), Outage::default()),
        })
    }

    pub(crate) fn outage(&self) -> &Outage {
        &self.outage
    }

    /// The same local content, whose outages are noted in `outage`.
    pub(crate) fn with_outage(self, outage: Outage) -> Self {
        Self { outage, ..self }
    }

    /// The length in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Whether its bytes must be fetched.
    pub fn is_remote(&self) -> bool {
        matches!(self.backend, Backend::Remote { .. })
    }

    /// Whether it is on a server that would rather send many bytes than answer many requests.
    pub fn wants_few_requests(&self) -> bool {
        matches!(&self.backend, Backend::Remote { download, .. } if download.wants_few_requests)
    }

    /// Whether all of it can be read without another request.
    pub fn is_fully_requested(&self) -> bool {
        let Backend::Remote { download, start } = &self.backend else { return true };
        download.has_requested(*start..start + self.size)
    }

    /// Starts to fetch bytes that will be read, if they are remote. Returns how many those are.
    pub fn prefetch(&self, ranges: impl IntoIterator<Item = Range<u64>>) -> u64 {
        let Backend::Remote { download, start } = &self.backend else { return 0 };
        let clipped = ranges.into_iter().map(|range| range.start.min(self.size)..range.end.min(self.size));

        let mut total_bytes = 0;
        for range in merge_ranges(clipped.collect(), 0, u64::MAX) {
            download.prefetch(start + range.start..start + range.end);
            total_bytes += range.end.saturating_sub(range.start);
        }
        total_bytes
    }

    /// Starts to fetch all of it if it is small, or if that is wanted and not too much to keep. Else just its start.
    pub fn prefetch_start(&self, wants_all: bool) -> u64 {
        let max_whole_bytes = if wants_all { KEPT_BYTES } else { SMALL_FILE_BYTES };
        let end = if self.size <= max_whole_bytes { self.size } else { Self::START_BYTES as u64 };
        self.prefetch(once(0..end))
    }

    /// The first of the files beside a remote one that can be had. `names` gives their URIs from its own.
    pub fn sidecar(&self, names: impl FnOnce(&str) -> Vec<String>) -> Option<Bytes> {
        let Backend::Remote { download, start: 0 } = &self.backend else { return None };

        let fetch_first = || {
            let fetch = |uri: String| net::start(async move { fetch::into_memory(&uri, MAX_SIDECAR_BYTES).await });
            let fetches: Vec<_> = names(&download.uri).into_iter().map(fetch).collect();
            fetches.into_iter().find_map(|fetch| net::wait(fetch).ok())
        };
        download.sidecar.get_or_init(fetch_first).clone()
    }

    /// The `size` bytes from `offset` on, as a reader of their own.
    pub fn window(&self, offset: u64, size: u64) -> io::Result<Self> {
        check_bounds(offset, size, self.size)?;
        let backend = match &self.backend {
            Backend::Memory(bytes) => Backend::Memory(bytes.slice(offset as usize..(offset + size) as usize)),
            Backend::File(content) => Backend::File(content.window(offset, size)?),
            Backend::Remote { download, start } => {
                Backend::Remote { download: download.clone(), start: start + offset }
            }
        };
        Ok(Self { backend, size, outage: self.outage.clone() })
    }

    /// Exactly `length` bytes from `offset` on.
    pub fn read(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        check_bounds(offset, length as u64, self.size)?;
        if let Backend::Memory(bytes) = &self.backend {
            return Ok(bytes.slice(offset as usize..offset as usize + length));
        }
        let mut bytes = vec![0; length];
        self.read_into(offset, &mut bytes)?;
        Ok(bytes.into())
    }

    /// Like [`read`](Self::read), but stops at the end.
    pub fn read_up_to(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        let offset = offset.min(self.size);
        let length = (self.size - offset).min(length as u64);
        self.read(offset, length as usize)
    }

    /// Fills `buffer` from `offset` on.
    pub fn read_into(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        check_bounds(offset, buffer.len() as u64, self.size)?;
        match &self.backend {
            Backend::Memory(bytes) => {
                buffer.copy_from_slice(&bytes[offset as usize..][..buffer.len()]);
                Ok(())
            }
            Backend::File(content) => content.read_into(offset, buffer).map_err(|error| self.outage.note_local(error)),
            Backend::Remote { download, start } => download.read_into(start + offset, buffer),
        }
    }

    /// A cursor at the start.
    pub fn cursor(&self) -> impl io::BufRead + Seek + use<> {
        io::BufReader::with_capacity(64 << 10, Cursor { reader: self.clone(), position: 0 })
    }
}

impl From<Bytes> for RangeReader {
    fn from(bytes: Bytes) -> Self {
        Self { size: bytes.len() as u64, backend: Backend::Memory(bytes), outage: Outage::default() }
    }
}

impl Digest {
    /// The digest of a share of `reader`. Those of all shares add up to that of the whole.
    pub fn of_content(reader: &RangeReader, share: &Share) -> io::Result<Self> {
        reader.prefetch(once(share.hashed_bytes(reader.size())));
        Self::of_blocks(reader.size(), share, |offset, buffer| reader.read_into(offset, buffer))
    }
}

/// Keeps bytes that are costly to get again on disk, within the same limit as downloads. `None` if that fails.
pub fn keep_if_room(bytes: &[u8]) -> Option<RangeReader> {
    if !spool::has_room_to_keep() {
        return None;
    }
    let content = spool::write(bytes).ok()?;
    Some(RangeReader::of_file_range(content, Outage::default()))
}

/// Writes a temporary file. A failure to do so is an outage, and never the fault of what is written.
struct TempWriter(SpooledTempFile);

impl Write for TempWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).map_err(|error| {
            outage_error(format_args!("cannot write to {} (TMPDIR): {error}", std::env::temp_dir().display()))
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Reads in sequence, and fetches ahead of its position.
struct Cursor {
    reader: RangeReader,
    position: u64,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let step = self.position / STEP_BYTES;
        self.reader.prefetch(once(step * STEP_BYTES..(step + STEPS_AHEAD) * STEP_BYTES));

        // A seek may have gone past the end.
        let offset = self.position.min(self.reader.size);
        let length = (self.reader.size - offset).min(buffer.len() as u64) as usize;
        self.reader.read_into(offset, &mut buffer[..length])?;
        self.position += length as u64;
        Ok(length)
    }
}

impl Seek for Cursor {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(distance) => self.reader.size.checked_add_signed(distance),
            SeekFrom::Current(distance) => self.position.checked_add_signed(distance),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
