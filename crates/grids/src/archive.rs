//! Unpacks a zip archive. The names inside are labels only: nothing is written under them.

use std::io::{self, Read};

use store::Blob;
use zip::ZipArchive;
use zip::result::ZipError;

use crate::error::content;
use crate::{Error, Result};

/// The most that an archive may unpack to. Copernicus downloads reach tens of gigabytes.
const MAX_UNPACKED_BYTES: u64 = 256 << 30;

/// A file of its own, or a member of an archive.
pub(crate) struct Member {
    /// Empty for a file of its own.
    pub name: String,
    pub blob: Blob,
}

impl Member {
    /// Says which member an error arose in.
    pub fn blame(name: &str, error: Error) -> Error {
        if name.is_empty() { error } else { error.within(format_args!("member {name}")) }
    }
}

/// The files in the archive, sorted by name. They share one temporary file.
pub(crate) fn unpack(blob: &Blob) -> Result<Vec<Member>> {
    let mut archive = ZipArchive::new(blob.reader()).map_err(damaged)?;
    let (mut places, mut total) = (Vec::new(), 0u64);
    let unpacked = Blob::spool(|spool| {
        for index in 0..archive.len() {
            let mut file = archive.by_index(index).map_err(damaged)?;
            let (name, size) = (file.name().map_err(damaged)?.into_owned(), file.size());
            if !file.is_file() || name.split('/').any(is_clutter) {
                continue;
            }
            if total.saturating_add(size) > MAX_UNPACKED_BYTES {
                return Err(content!("it unpacks to more than the limit of {} GiB", MAX_UNPACKED_BYTES >> 30));
            }
            // Asking for one byte more reaches the end, where the checksum is compared.
            let copied = io::copy(&mut file.by_ref().take(size + 1), spool);
            if copied.map_err(|error| Member::blame(&name, error.into()))? != size {
                return Err(Member::blame(&name, content!("it does not have the size that the archive gives")));
            }
            places.push((name, total, size));
            total += size;
        }
        Ok(())
    })?;
    places.sort();
    places.into_iter().map(|(name, offset, size)| Ok(Member { name, blob: unpacked.window(offset, size)? })).collect()
}

/// What macOS adds to archives.
fn is_clutter(component: &str) -> bool {
    component == "__MACOSX" || component == ".DS_Store" || component.starts_with("._")
}

fn damaged(error: ZipError) -> Error {
    match error {
        ZipError::Io(cause) => cause.into(),
        _ => content!("the zip archive is cut off, damaged or of a kind that is not supported: {error}"),
    }
}
