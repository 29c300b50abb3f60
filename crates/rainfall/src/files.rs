//! The files of a source, in the order of their numbers.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};
use store::{Digest, Place, Shelf};

use crate::{Batch, Kind, ensemble, stations};

/// A list that is made once for a load.
#[derive(Serialize, Deserialize)]
pub struct Files {
    /// What they hold.
    pub kind: Kind,
    /// For stations, its root is `DATA`.
    pub shelf: Shelf,
    /// The paths that are known to be bad before they are read, and why.
    pub(crate) faults: BTreeMap<String, String>,
}

impl Files {
    /// The first `most` files of this kind below `folder`.
    pub fn list(
        kind: Kind,
        folder: &Place,
        most: usize,
        skips: &(dyn Fn(&Path) -> bool + Sync),
    ) -> store::Result<Self> {
        let names = if kind == Kind::Stations { folder.names()? } else { Default::default() };
        let data = ["DATA", "Data", "data"].into_iter().find(|name| names.contains(*name));
        let shelf =
            Shelf::list(&data.map_or(folder.clone(), |name| folder.join(name)), most, &|name| kind.takes(name), skips)?;
        if shelf.paths.is_empty() {
            return Err(store::Error::NoMatch(format!("{}/**/*.{}", shelf.root, kind.extension())));
        }
        let faults = if kind == Kind::Stations {
            stations::clashes(shelf.root.path(), &shelf.paths)
        } else {
            Default::default()
        };
        Ok(Self { kind, shelf, faults })
    }

    /// Some of them, as a list of their own.
    pub fn only(&self, range: Range<usize>) -> Self {
        let shelf = self.shelf.only(range);
        let faults =
            shelf.paths.iter().filter_map(|path| Some((path.clone(), self.faults.get(path)?.clone()))).collect();
        Self { kind: self.kind, shelf, faults }
    }

    /// What [`Batch::version`] would be if these were read now.
    pub fn version(&self, range: Range<usize>) -> Digest {
        range.filter_map(|index| self.shelf.version(index)).sum()
    }

    /// Reads some of them: no more than [`Kind::batch_files`]. A file that is bad is rejected, and causes no error.
    pub fn read(&self, range: Range<usize>) -> store::Result<Batch> {
        assert!(range.len() <= self.kind.batch_files(), "codes have 16 bits");
        match self.kind {
            Kind::Stations => Batch::read(stations::Stations::new(self.shelf.root.path()), self, range),
            Kind::Ensemble => Batch::read(ensemble::Sheets::new(self.shelf.root.path()), self, range),
        }
    }
}
