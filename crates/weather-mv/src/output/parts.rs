//! Joins staged parts into one Parquet file.

use std::io::{self, Write};

use bytes::Bytes;
use store::{AtPath, Blob, Place};
use table::{FileLayout, ParquetFile, Stored};

use crate::{Error, Result};

/// A part, as the writer and the uploader read it.
pub(crate) struct Part(pub Blob);

impl Stored for Part {
    fn size(&self) -> u64 {
        self.0.size()
    }

    fn read(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        self.0.prefetch(std::iter::once(offset..offset + length as u64));
        self.0.read(offset, length)
    }
}

/// Writes the rows of `parts`, which have the same columns, to `sink` without decoding them.
pub(crate) fn join(parts: &[Place], sink: impl Write + Send) -> Result<()> {
    let failed = |place: &Place, cause| Error::Write { path: place.path().to_owned(), cause };
    let first = Part(parts[0].open()?);
    let layout = FileLayout::of(&first).map_err(|cause| failed(&parts[0], cause))?;
    let mut file = ParquetFile::new(&layout, sink).map_err(|cause| failed(&parts[0], cause))?;
    for (index, place) in parts.iter().enumerate() {
        let part = if index == 0 { Part(first.0.clone()) } else { Part(place.open()?) };
        file.splice(&part).map_err(|cause| failed(place, cause))?;
    }
    file.finish().map(drop).map_err(|cause| failed(&parts[0], cause))
}

/// The same, into a temporary file.
pub(crate) fn spooled(parts: &[Place]) -> Result<Blob> {
    let mut joined = Ok(());
    let blob = Blob::spool(|sink| {
        joined = join(parts, sink);
        Ok::<_, io::Error>(())
    });
    joined.and(Ok(blob.at(&std::env::temp_dir())?))
}
