//! The first step: the files, cut into units.

use std::ops::Range;

use rainfall::Files;
use serde::Serialize;
use store::Digest;

/// A unit of transcriptions is then 32,000 files, or 60 million rows.
const UNIT_BATCHES: usize = 128;

#[derive(Serialize)]
pub(super) struct Plan {
    #[serde(flatten)]
    pub files: Files,
    unit_files: usize,
    /// Each is named after its files and the version of the program.
    pub units: Vec<Digest>,
}

impl Plan {
    pub fn of(files: Files) -> Self {
        let unit_files = UNIT_BATCHES * files.kind.batch_files();
        let name = |paths: &[String]| Digest::of_json(&(env!("CARGO_PKG_VERSION"), &files.shelf.root, paths));
        Self { units: files.shelf.paths.chunks(unit_files).map(name).collect(), unit_files, files }
    }

    /// The files of each batch of a unit.
    pub fn batches(&self, unit: usize) -> Vec<Range<usize>> {
        let (end, size) =
            (self.files.shelf.paths.len().min((unit + 1) * self.unit_files), self.files.kind.batch_files());
        (unit * self.unit_files..end).step_by(size).map(|start| start..end.min(start + size)).collect()
    }
}
