//! Where the parts of a load wait, with their receipts and their plan, until it is committed.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;
use store::{AtPath, Digest, durable};

use crate::{Result, stored};

const PLAN: &str = "_plan.json";

pub(crate) struct Staging {
    folder: PathBuf,
    /// Each unit has a part for each table.
    tables: usize,
}

/// A part while it is being written.
pub(crate) struct Draft {
    pub file: File,
    pub path: PathBuf,
}

impl Staging {
    pub fn at(folder: PathBuf, tables: usize) -> Self {
        Self { folder, tables }
    }

    /// The plan of a run that did not end. One that cannot be read only costs its work.
    pub fn interrupted_plan<P: DeserializeOwned>(&self) -> Option<P> {
        stored::read(&self.folder.join(PLAN)).ok()?
    }

    /// Where a part of a unit is once it is whole and synced.
    pub fn part(&self, unit: Digest, table: usize) -> PathBuf {
        self.folder.join(if table == 0 { format!("_{unit}.part") } else { format!("_{unit}-{table}.part") })
    }

    fn parts(&self, unit: Digest) -> impl Iterator<Item = PathBuf> {
        (0..self.tables).map(move |table| self.part(unit, table))
    }

    fn receipt(&self, unit: Digest) -> PathBuf {
        self.part(unit, 0).with_extension("json")
    }

    /// Stores the plan, and removes what belongs to none of its units.
    pub fn begin(&self, plan: &impl Serialize, names: &[Digest]) -> Result<()> {
        durable::create_folder(&self.folder)?;
        let useful: HashSet<_> = names.iter().flat_map(|&name| self.parts(name).chain([self.receipt(name)])).collect();
        durable::replace(&self.folder.join(PLAN), &stored::to_json(plan))?;
        for entry in fs::read_dir(&self.folder).at(&self.folder)? {
            let path = entry.at(&self.folder)?.path();
            if !useful.contains(&path) && !path.ends_with(PLAN) {
                fs::remove_file(&path).at(&path)?;
            }
        }
        Ok(())
    }

    /// The receipt of a unit whose parts are there, in the `sizes` that it states.
    pub fn finished<R: DeserializeOwned>(&self, unit: Digest, sizes: impl Fn(&R) -> Vec<u64>) -> Option<R> {
        let receipt = stored::read(&self.receipt(unit)).ok()??;
        let found = self.parts(unit).map(|part| Some(fs::metadata(part).ok()?.len()));
        (found.collect::<Option<Vec<_>>>()? == sizes(&receipt)).then_some(receipt)
    }

    /// Has `run` fill the parts of a unit, and stores them with the receipt that it returns.
    pub fn write<R: Serialize>(&self, unit: Digest, run: impl FnOnce(&[Draft]) -> Result<R>) -> Result<R> {
        let receipt_path = self.receipt(unit);
        remove_if_present(fs::remove_file(&receipt_path)).at(&receipt_path)?;
        let paths = self.parts(unit).map(|part| part.with_extension("draft"));
        let drafts = paths.map(|path| Ok(Draft { file: File::create(&path).at(&path)?, path }));
        let drafts = drafts.collect::<Result<Vec<_>>>()?;
        let receipt = run(&drafts)?;
        for (Draft { file, path }, part) in drafts.iter().zip(self.parts(unit)) {
            file.sync_all().and_then(|()| fs::rename(path, part)).at(path)?;
        }
        // A receipt needs no sync: without it the unit merely runs again.
        fs::write(&receipt_path, stored::to_json(&receipt)).at(&receipt_path)?;
        Ok(receipt)
    }

    /// Makes the names of the parts durable, as they must be before a record lists them.
    pub fn sync(&self) -> Result<()> {
        Ok(durable::sync_folder(&self.folder)?)
    }

    pub fn clear(&self) -> Result<()> {
        Ok(remove_if_present(fs::remove_dir_all(&self.folder)).at(&self.folder)?)
    }
}

pub(crate) fn remove_if_present(removal: io::Result<()>) -> io::Result<()> {
    removal.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
