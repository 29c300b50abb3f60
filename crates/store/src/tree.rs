//! Many files that make up one source, as the chunks of a Zarr store do.

use std::io;
use std::path::Path;

use rayon::prelude::*;
use walkdir::WalkDir;

use crate::{Blob, Digest, Object, Share};

/// The files by which a folder is known as a Zarr store.
const MARKERS: [&str; 4] = ["zarr.json", ".zgroup", ".zmetadata", ".zarray"];
/// Part of the stored format. A larger tree is known by its stamp, as reading all of it could dwarf a load.
const MOST_HASHED_BYTES: u64 = 8 << 30;

/// Files by their keys, which are paths with `/` from the root.
pub struct Tree {
    /// Sorted by key.
    entries: Vec<(String, Entry)>,
}

enum Entry {
    File(Object),
    Held(Blob),
}

impl Tree {
    /// Whether a file of this name makes its folder the root of a tree.
    pub fn is_marker(name: &str) -> bool {
        MARKERS.contains(&name)
    }

    pub(crate) fn is_root(folder: &Path) -> bool {
        MARKERS.iter().any(|marker| folder.join(marker).is_file())
    }

    /// A tree of files that are at hand, such as the members of an archive.
    pub fn of_blobs(blobs: impl IntoIterator<Item = (String, Blob)>) -> Self {
        Self::sorted(blobs.into_iter().map(|(key, blob)| (key, Entry::Held(blob))).collect())
    }

    pub(crate) fn list(root: &Path) -> io::Result<Self> {
        let mut paths = Vec::new();
        for entry in WalkDir::new(root).follow_links(true) {
            let entry = entry.map_err(io::Error::other)?;
            paths.extend(entry.file_type().is_file().then(|| entry.into_path()));
        }
        let entry = |path: &std::path::PathBuf| {
            let key = path.strip_prefix(root).unwrap_or(path).to_string_lossy().into_owned();
            Ok((key, Entry::File(Object::at(path)?)))
        };
        Ok(Self::sorted(paths.par_iter().map(entry).collect::<io::Result<_>>()?))
    }

    fn sorted(mut entries: Vec<(String, Entry)>) -> Self {
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        Self { entries }
    }

    /// The keys, in order.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|(key, _)| key.as_str())
    }

    /// The file with this key, if there is one.
    pub fn open(&self, key: &str) -> io::Result<Option<Blob>> {
        let place = self.entries.binary_search_by(|(known, _)| known.as_str().cmp(key));
        place.ok().map(|place| self.entries[place].1.open()).transpose()
    }

    fn objects(&self) -> impl Iterator<Item = (&String, &Object)> {
        self.entries
            .iter()
            .filter_map(|(key, entry)| if let Entry::File(object) = entry { Some((key, object)) } else { None })
    }

    pub(crate) fn size(&self) -> u64 {
        self.objects().map(|(_, object)| object.size).sum()
    }

    pub(crate) fn stamp(&self) -> Digest {
        self.objects().map(|(key, object)| Digest::of_json(&(key, object.size, &object.stamp))).sum()
    }

    pub(crate) fn digest(&self, share: &Share) -> io::Result<Digest> {
        if self.size() > MOST_HASHED_BYTES {
            return Ok(if share.range.start == 0 { self.stamp() } else { Digest::default() });
        }
        let digest = |(key, entry): &(String, Entry)| {
            Ok(Digest::of_json(&(key, Digest::of_blob(&entry.open()?, &Share::WHOLE)?)))
        };
        self.entries[share.of_count(self.entries.len() as u64)].par_iter().map(digest).sum()
    }
}

impl Entry {
    fn open(&self) -> io::Result<Blob> {
        match self {
            Self::File(object) => Blob::open(object),
            Self::Held(blob) => Ok(blob.clone()),
        }
    }
}
