//! The third step: putting the staged parts in the place of the old ones.

use std::fs;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use store::{AtPath, Digest, durable};

use super::plan::Plan;
use super::run::Receipt;
use super::{RainfallLoad, RainfallSummary};
use crate::output::folder::{STATE, names_in};
use crate::output::staging::{Staging, remove_if_present};
use crate::{Error, Result, stored};

pub(super) const METADATA: &str = "_metadata";
const RUN: &str = "ingestion_run.json";
const PART_PREFIX: &str = "weather-mv-";

/// All that publishing takes. It is stored first, so that the next run can finish what a crash has cut short.
#[derive(Serialize, Deserialize)]
pub(super) struct Commit {
    /// For each table, the units whose parts it gets.
    units: Vec<Vec<Digest>>,
    run: Value,
}

/// Refuses a dataset that may not be replaced.
pub(super) fn check(load: &RainfallLoad) -> Result<()> {
    let shown = load.dataset.display();
    if load.dataset.as_os_str().is_empty() || load.dataset.to_string_lossy().contains("://") {
        return Err(Error::Usage("the output must be a local folder".to_owned()));
    }
    if load.dataset.exists() && !load.dataset.is_dir() {
        return Err(Error::Usage(format!("the output {shown} is a file, not a folder")));
    }
    if !load.overwrite && !Commit::path(load).exists() && names_in(&load.dataset)?.iter().any(|name| name != STATE) {
        return Err(Error::Selection(format!("the output {shown} exists; add --overwrite to replace its tables")));
    }
    for folder in load.kind.tables().iter().map(|table| load.dataset.join(table.name)) {
        if let Some(name) = names_in(&folder)?.iter().find(|name| name.ends_with(".parquet") && !is_part(name)) {
            return Err(Error::Selection(format!(
                "{} was not written by weather-mv, and its rows would be read with the new ones; move it away",
                folder.join(name).display()
            )));
        }
    }
    Ok(())
}

impl Commit {
    pub fn new(
        load: &RainfallLoad,
        source_root: &str,
        started: Timestamp,
        plan: &Plan,
        receipts: &[Receipt],
        summary: &RainfallSummary,
    ) -> Result<Self> {
        let tables = load.kind.tables();
        let units_of = |table: usize| {
            let filled = plan.units.iter().zip(receipts).filter(|(_, receipt)| receipt.rows[table] > 0);
            let filled: Vec<_> = filled.map(|(&unit, _)| unit).collect();
            if filled.is_empty() { plan.units[..1].to_vec() } else { filled }
        };
        let units: Vec<_> = (0..tables.len()).map(units_of).collect();
        let part_counts: Map<_, _> =
            tables.iter().zip(&units).map(|(it, units)| (it.name.into(), units.len().into())).collect();
        let mut run = json!({
            "started_at": started,
            "completed_at": Timestamp::now(),
            "source_root": source_root,
            "dataset_root": load.dataset.canonicalize().at(&load.dataset)?.to_string_lossy(),
            "files_discovered": plan.files.paths.len(),
            "files_ingested": summary.files_loaded,
            "errors": summary.rejected.len(),
            "status": if summary.rejected.is_empty() { "success" } else { "completed_with_errors" },
            "part_counts": part_counts,
            "num_shards": plan.units.len(),
        });
        for (table, &(_, rows)) in tables.iter().zip(&summary.tables) {
            table.counted_as.into_iter().for_each(|key| run[key] = rows.into());
        }
        Ok(Self { units, run })
    }

    fn path(load: &RainfallLoad) -> PathBuf {
        load.dataset.join(STATE).join(format!("_{}-commit.json", load.kind.name()))
    }

    pub fn publish(&self, load: &RainfallLoad, staging: &Staging) -> Result<()> {
        staging.sync()?;
        // Whatever can fail for want of room or rights does so while the old tables are whole.
        for name in load.kind.tables().iter().map(|table| table.name).chain([METADATA]) {
            let folder = load.dataset.join(name);
            durable::create_folder(&folder)?;
            tempfile::tempfile_in(&folder).at(&folder)?;
        }
        durable::replace(&Self::path(load), &stored::to_json(self))?;
        self.swap(load, staging)
    }

    pub fn finish_interrupted(load: &RainfallLoad, staging: &Staging) -> Result<()> {
        stored::read::<Self>(&Self::path(load))?.map_or(Ok(()), |commit| commit.swap(load, staging))
    }

    /// Harmless to repeat. The run's metadata is absent for as long as the tables are mixed.
    fn swap(&self, load: &RainfallLoad, staging: &Staging) -> Result<()> {
        let run = load.dataset.join(METADATA).join(RUN);
        remove_if_present(fs::remove_file(&run)).at(&run)?;
        for (place, (table, units)) in load.kind.tables().iter().zip(&self.units).enumerate() {
            let folder = load.dataset.join(table.name);
            durable::create_folder(&folder)?;
            let names: Vec<_> = (0..units.len()).map(|index| format!("{PART_PREFIX}{index:05}.parquet")).collect();
            for (&unit, name) in units.iter().zip(&names) {
                let (staged, path) = (staging.part(unit, place), folder.join(name));
                if staged.exists() {
                    fs::rename(staged, &path).at(&path)?;
                }
            }
            for old in names_in(&folder)?.iter().filter(|name| is_part(name) && !names.contains(name)) {
                fs::remove_file(folder.join(old)).at(&folder)?;
            }
            durable::sync_folder(&folder)?;
        }
        durable::create_folder(durable::parent(&run))?;
        durable::replace(&run, &stored::to_json(&self.run))?;
        let record = Self::path(load);
        fs::remove_file(&record).at(&record)?;
        durable::sync_folder(durable::parent(&record))?;
        staging.clear()
    }
}

fn is_part(name: &str) -> bool {
    let number = name.strip_prefix(PART_PREFIX).and_then(|rest| rest.strip_suffix(".parquet"));
    number.is_some_and(|number| number.len() >= 5 && number.bytes().all(|byte| byte.is_ascii_digit()))
}
