//! Where the parts of a load wait, with their receipts and their plan, until it is committed.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use store::{AtPath, Digest, durable};

use crate::plan::{Plan, Unit};
use crate::run::{Outcome, Receipt, Runner};
use crate::{Result, stored};

const PLAN: &str = "_plan.json";

pub(super) struct Staging {
    folder: PathBuf,
}

impl Staging {
    pub fn at(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// The plan of a run that did not end. One that cannot be read only costs its work.
    pub fn interrupted_plan(&self) -> Option<Plan> {
        stored::read(&self.folder.join(PLAN)).ok()?
    }

    /// Where the part of a unit is once it is whole and synced.
    pub fn part(&self, unit: Digest) -> PathBuf {
        self.folder.join(format!("_{unit}.part"))
    }

    fn receipt(&self, unit: Digest) -> PathBuf {
        self.part(unit).with_extension("json")
    }

    /// Stores the plan, and removes what belongs to none of its units.
    pub fn begin(&self, plan: &Plan, names: &[Digest]) -> Result<()> {
        durable::create_folder(&self.folder)?;
        let useful: HashSet<_> = names.iter().flat_map(|&name| [self.part(name), self.receipt(name)]).collect();
        durable::replace(&self.folder.join(PLAN), &stored::to_json(plan))?;
        for entry in fs::read_dir(&self.folder).at(&self.folder)? {
            let path = entry.at(&self.folder)?.path();
            if !useful.contains(&path) && !path.ends_with(PLAN) {
                fs::remove_file(&path).at(&path)?;
            }
        }
        Ok(())
    }

    /// Runs the units that have no receipt yet. Each thread takes the next unit, and helps the others when none is left.
    pub fn run(&self, runner: &Runner, units: &[Unit], names: &[Digest]) -> Result<Vec<Receipt>> {
        let next = AtomicUsize::new(0);
        let work = || -> Result<Vec<(usize, Receipt)>> {
            let turns = std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&turn| turn < units.len());
            turns.map(|turn| Ok((turn, self.run_unit(runner, &units[turn], names[turn])?))).collect()
        };
        let mut receipts = Vec::new();
        for done in rayon::broadcast(|_| work().inspect_err(|_| next.store(units.len(), Relaxed))) {
            receipts.extend(done?);
        }
        receipts.sort_by_key(|(turn, _)| *turn);
        durable::sync_folder(&self.folder)?;
        Ok(receipts.into_iter().map(|(_, receipt)| receipt).collect())
    }

    fn run_unit(&self, runner: &Runner, unit: &Unit, name: Digest) -> Result<Receipt> {
        let (part, receipt_path) = (self.part(name), self.receipt(name));
        if let Some(receipt) = finished(&part, &receipt_path) {
            runner.skip(unit, &receipt);
            return Ok(receipt);
        }
        remove_if_present(fs::remove_file(&receipt_path)).at(&receipt_path)?;
        let draft = part.with_extension("draft");
        let file = File::create(&draft).at(&draft)?;
        let receipt = runner.run(unit, &file, &draft)?;
        file.sync_all().and_then(|()| fs::rename(&draft, &part)).at(&draft)?;
        // A receipt needs no sync: without it the unit merely runs again.
        fs::write(&receipt_path, stored::to_json(&receipt)).at(&receipt_path)?;
        Ok(receipt)
    }

    pub fn clear(&self) -> Result<()> {
        Ok(remove_if_present(fs::remove_dir_all(&self.folder)).at(&self.folder)?)
    }
}

/// The receipt of a unit that needs no second run. A rejected file gets another chance.
fn finished(part: &Path, receipt: &Path) -> Option<Receipt> {
    let receipt: Receipt = stored::read(receipt).ok()??;
    let is_whole = fs::metadata(part).is_ok_and(|metadata| metadata.len() == receipt.bytes);
    (is_whole && receipt.outcomes.iter().all(|outcome| matches!(outcome, Outcome::Loaded(_)))).then_some(receipt)
}

fn remove_if_present(removal: io::Result<()>) -> io::Result<()> {
    removal.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
