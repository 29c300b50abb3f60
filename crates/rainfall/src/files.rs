//! The files of a source, in the order of their numbers.

use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Serialize;
use store::{AtPath, Digest};

use crate::{Batch, Kind, ensemble, stations};

/// A list that is made once for a load.
#[derive(Serialize)]
pub struct Files {
    /// What they hold.
    pub kind: Kind,
    /// The absolute folder that they are below: for stations, `DATA`.
    pub root: PathBuf,
    /// Relative, and sorted component by component.
    pub paths: Vec<String>,
    /// The paths that are known to be bad before they are read, and why.
    #[serde(skip)]
    pub(crate) faults: foldhash::HashMap<String, String>,
}

impl Files {
    /// The first `most` files of this kind below `folder`.
    pub fn list(kind: Kind, folder: &Path, most: usize, skips: &(dyn Fn(&Path) -> bool + Sync)) -> store::Result<Self> {
        let data = ["DATA", "Data", "data"].map(|name| folder.join(name));
        let root = data.iter().find(|path| kind == Kind::Stations && path.is_dir()).map_or(folder, |path| path);
        let root = root.canonicalize().at(root)?;
        let mut paths = store::files_below(&root, &|name| kind.takes(name), skips)?;
        if paths.is_empty() {
            return Err(store::Error::NoMatch(format!("{}/**/*.{}", root.display(), kind.extension())));
        }
        paths.truncate(most);
        let faults = if kind == Kind::Stations { stations::clashes(&root, &paths) } else { Default::default() };
        Ok(Self { kind, root, paths, faults })
    }

    /// What [`Batch::version`] would be if these were read now.
    pub fn version(&self, range: Range<usize>) -> Digest {
        let version = |path: &String| Some(Digest::of_version(path, &self.root.join(path).metadata().ok()?));
        self.paths[range].iter().filter_map(version).sum()
    }

    /// Reads some of them: no more than [`Kind::batch_files`].
    pub fn read(&self, range: Range<usize>) -> Batch {
        assert!(range.len() <= self.kind.batch_files(), "codes have 16 bits");
        match self.kind {
            Kind::Stations => Batch::read(stations::Stations::new(&self.root), self, range),
            Kind::Ensemble => Batch::read(ensemble::Sheets::new(&self.root), self, range),
        }
    }
}
