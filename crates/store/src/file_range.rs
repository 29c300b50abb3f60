//! A range of bytes of an open local file: a source, or a download in the spool.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use bytes::Bytes;

/// Offsets count from the start of the range. Clones share the file, which closes with the last of them.
#[derive(Clone)]
pub(crate) struct FileRange {
    file: Arc<File>,
    start: u64,
    size: u64,
}

impl FileRange {
    pub fn new(file: impl Into<Arc<File>>, start: u64, size: u64) -> Self {
        Self { file: file.into(), start, size }
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// The `size` bytes from `offset` on.
    pub fn window(&self, offset: u64, size: u64) -> io::Result<Self> {
        check_bounds(offset, size, self.size)?;
        Ok(Self { file: self.file.clone(), start: self.start + offset, size })
    }

    /// Fills `buffer` from `offset` on.
    pub fn read_into(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        check_bounds(offset, buffer.len() as u64, self.size)?;
        self.file.read_exact_at(buffer, self.start + offset)
    }

    /// The `length` bytes from `offset` on, or as many as there are.
    pub fn read_up_to(&self, offset: u64, length: u64) -> io::Result<Bytes> {
        let mut bytes = vec![0; length.min(self.size.saturating_sub(offset)) as usize];
        self.read_into(offset, &mut bytes)?;
        Ok(bytes.into())
    }
}

/// Fails unless content of `size` bytes has `length` bytes from `offset` on.
pub(crate) fn check_bounds(offset: u64, length: u64, size: u64) -> io::Result<()> {
    let end = offset.saturating_add(length);
    if end > size {
        let cause = format!("it is cut off: it has {size} bytes and needs at least {end}");
        return Err(io::Error::new(io::ErrorKind::UnexpectedEof, cause));
    }
    Ok(())
}

/// Sorts ranges, and joins those that are at most `gap` apart, as long as that makes none longer than `max_length`.
pub(crate) fn merge_ranges(mut ranges: Vec<Range<u64>>, gap: u64, max_length: u64) -> Vec<Range<u64>> {
    ranges.sort_by_key(|range| range.start);
    let mut merged: Vec<Range<u64>> = Vec::with_capacity(ranges.len());
    for range in ranges {
        match merged.last_mut() {
            Some(last) if range.start <= last.end + gap && range.end.saturating_sub(last.start) <= max_length => {
                last.end = last.end.max(range.end);
            }
            _ => merged.push(range),
        }
    }
    merged
}
