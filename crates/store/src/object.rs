//! One version of a source.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Blob, Digest, Share, Tree};

/// A file, or a [`Tree`] of files, as it was when it was listed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Object {
    /// Its absolute path.
    pub uri: String,
    /// Its length in bytes.
    pub size: u64,
    /// Differs whenever the content may: an equal stamp means equal content, but not the reverse.
    pub stamp: String,
    /// Whether it is a tree.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_tree: bool,
}

/// An opened [`Object`].
#[derive(Clone)]
pub enum Content {
    /// One file.
    File(Blob),
    /// A folder of files.
    Tree(Arc<Tree>),
}

impl Content {
    /// The digest of a share. Those of all shares add up to that of the whole.
    pub fn digest(&self, share: &Share) -> io::Result<Digest> {
        match self {
            Self::File(blob) => Digest::of_blob(blob, share),
            Self::Tree(tree) => tree.digest(share),
        }
    }
}

impl Object {
    /// The file at the absolute `path`, as it is now.
    pub fn at(path: &Path) -> io::Result<Self> {
        let uri = path.to_str().ok_or_else(|| io::Error::other("its path is not valid UTF-8"))?;
        let metadata = fs::metadata(path)?;
        if metadata.is_dir() && Tree::is_root(path) {
            let tree = Tree::list(path)?;
            return Ok(Self { uri: uri.to_owned(), size: tree.size(), stamp: tree.stamp().to_string(), is_tree: true });
        }
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        Ok(Self { uri: uri.to_owned(), size: metadata.len(), stamp: stamp(&metadata), is_tree: false })
    }

    /// Opens the file, or lists the tree.
    pub fn open(&self) -> io::Result<Content> {
        Ok(if self.is_tree {
            Content::Tree(Arc::new(Tree::list(self.uri.as_ref())?))
        } else {
            Content::File(Blob::open(self)?)
        })
    }

    /// Fails if the file is not as it was listed, so that rows never mix two versions of it.
    pub fn check_unchanged(&self) -> io::Result<()> {
        if Self::at(self.uri.as_ref())? != *self {
            return Err(io::Error::other("it changed while it was being loaded; run the command again"));
        }
        Ok(())
    }
}

/// When a file was modified and when it last changed, each in seconds and nanoseconds.
/// Copying tools can keep the first, but not the second.
pub(crate) fn times_of(metadata: &Metadata) -> [i64; 4] {
    [metadata.mtime(), metadata.mtime_nsec(), metadata.ctime(), metadata.ctime_nsec()]
}

fn stamp(metadata: &Metadata) -> String {
    let [modified, modified_nanos, changed, changed_nanos] = times_of(metadata);
    format!("{modified}.{modified_nanos:09}/{changed}.{changed_nanos:09}")
}
