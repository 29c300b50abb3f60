//! The first step: the files, cut into units.

use std::ops::Range;

use rainfall::Files;
use rayon::prelude::*;
use serde::Serialize;
use store::{Digest, Object};

/// A unit of transcriptions is then 32,000 files, or 60 million rows.
const UNIT_BATCHES: usize = 128;

#[derive(Serialize)]
pub(super) struct Plan {
    #[serde(flatten)]
    pub files: Files,
    unit_files: usize,
    /// Each is named after the versions of its files, and that of the program.
    pub units: Vec<Digest>,
}

impl Plan {
    pub fn of(files: Files) -> Self {
        let unit_files = UNIT_BATCHES * files.kind.batch_files();
        let version = |path: &String| Digest::of_json(&(path, Object::at(&files.root.join(path)).ok()));
        let name = |paths: &[String]| {
            Digest::of_json(&(env!("CARGO_PKG_VERSION"), paths.par_iter().map(version).sum::<Digest>()))
        };
        Self { units: files.paths.chunks(unit_files).map(name).collect(), unit_files, files }
    }

    /// The files of each batch of a unit.
    pub fn batches(&self, unit: usize) -> Vec<Range<usize>> {
        let (end, size) = (self.files.paths.len().min((unit + 1) * self.unit_files), self.files.kind.batch_files());
        (unit * self.unit_files..end).step_by(size).map(|start| start..end.min(start + size)).collect()
    }
}
