//! Gets the parts of a commit into the table, or finds out what has become of them.

use gcp::bigquery::{Client, Job};
use grids::columns::IMPORT_TIME;
use net::ErrorKind;
use store::Location;

use super::jobs::{self, Fate};
use super::ledger::Delivery;
use super::{BigQueryTable, heartbeat, limits, streams};
use crate::log::{Action, Commit, Snapshot, Source, SourceId};
use crate::output::staging::are_staged;
use crate::output::{Staging, splice};
use crate::scan::parquet::PartBytes;
use crate::{Notice, Result};

/// What has become of the parts of a commit.
pub(super) struct Outcome {
    /// For each part, whether its rows are in the table.
    pub arrived: Vec<bool>,
    /// Why some are not.
    pub cause: Option<net::Error>,
}

impl Outcome {
    fn add(&mut self, fate: Fate, parts: usize) {
        self.arrived.extend(std::iter::repeat_n(matches!(fate, Fate::Arrived), parts));
        if let Fate::Lost(cause) = fate {
            self.cause.get_or_insert(cause);
        }
    }
}

impl Delivery {
    /// Runs its jobs, whose names start with `prefix`, or commits its streams. It is harmless to repeat.
    pub fn finish(
        &self,
        table: &BigQueryTable,
        client: &Client,
        prefix: &str,
        commit: &Commit,
        first_id: SourceId,
        is_ours: bool,
    ) -> Result<Outcome> {
        let client = client.in_project(&self.project);
        let staged: Vec<_> = commit.added_parts().map(|(_, staged)| staged).collect();
        let mut outcome = Outcome { arrived: Vec::new(), cause: None };
        if !self.streams.is_empty() {
            let fate = streams::finish(&client, &table.name, &self.streams, commit, is_ours);
            outcome.add(fate.map_err(|cause| table.failed(cause))?, staged.len());
        }
        for (index, range) in self.jobs.iter().enumerate() {
            let files = &staged[range.clone()];
            let parts: Vec<_> = files.iter().map(|file| file.location_in(&self.state)).collect();
            let name = format!("{prefix}_{index}");
            let submit = |id: &str| heartbeat::during(&client, &name, || submit(table, &client, id, &parts));
            let can_submit = outcome.cause.is_none() && !are_staged(&self.state, files)?.contains(&false);
            if !can_submit && outcome.cause.is_none() && !is_in_cloud_storage(&self.state) {
                heartbeat::wait_for_uploader(&client, &name).map_err(|cause| table.failed(cause))?;
            }
            let fate = jobs::finish(&client, &name, can_submit.then_some(&submit));
            outcome.add(fate.map_err(|cause| table.failed(cause))?, files.len());
        }

        // The next run takes over the parts that are left, and their import time. That must be a new one for a file of
        // which some rows have arrived.
        if split_files(commit, first_id, &outcome.arrived).next().is_some() {
            for in_one_folder in staged.chunk_by(|a, b| a.folder == b.folder) {
                Staging::at(self.state.join(&in_one_folder[0].folder)).clear()?;
            }
        }
        Ok(outcome)
    }
}

fn submit(table: &BigQueryTable, client: &Client, id: &str, parts: &[Location]) -> net::Result<()> {
    if is_in_cloud_storage(&parts[0]) {
        return client.submit(id, Job::load(&table.name, "PARQUET", parts.iter().map(Location::to_string).collect()));
    }
    let joined = match parts {
        [only] => PartBytes::whole(only),
        _ => splice::join_temporarily(parts).map(PartBytes),
    };
    let joined = joined.map_err(|error| net::Error::new(ErrorKind::Refused, error))?;
    client.submit_with(id, Job::load(&table.name, "PARQUET", Vec::new()), &joined)
}

/// BigQuery reads files from there by itself. All others are uploaded.
pub(super) fn is_in_cloud_storage(location: &Location) -> bool {
    location.uri().is_some_and(|uri| uri.starts_with("gs://"))
}

/// Applies a commit of which only some parts may have `arrived`. A source that lacks a part does not count as loaded.
pub(super) fn apply(snapshot: &mut Snapshot, number: u32, mut commit: Commit, arrived: &[bool]) {
    let has_lost_rows =
        |parts: &std::ops::Range<usize>| arrived.get(parts.clone()).is_none_or(|it| it.contains(&false));
    let first_id = snapshot.next_source_id();
    let sources = (first_id..).zip(limits::parts_of_sources(&commit, first_id));
    let incomplete: Vec<_> = sources.filter(|(_, (_, parts))| has_lost_rows(parts)).map(|(id, _)| id).collect();
    // Once a part is loaded, it is no file any more.
    commit.actions.retain(|action| match action {
        Action::AddPart { .. } => false,
        Action::SetSchema(_) => arrived.contains(&true),
        _ => true,
    });
    snapshot.apply(number, &commit);
    snapshot.mark_incomplete(incomplete.into_iter());
}

/// A note on each file that was too large for one job, and of which only some parts have `arrived`.
pub(super) fn notes_on_split_files(commit: &Commit, first_id: SourceId, arrived: &[bool]) -> Vec<Notice> {
    let Some(load) = commit.load() else { return Vec::new() };
    let message = format!("only some of its rows with {IMPORT_TIME} {} arrived; delete those", load.import_time);
    split_files(commit, first_id, arrived).map(|source| Notice::new(&source.file.uri, &message)).collect()
}

fn split_files<'a>(commit: &'a Commit, first_id: SourceId, arrived: &[bool]) -> impl Iterator<Item = &'a Source> {
    let is_split = |arrived: &[bool]| arrived.contains(&true) && arrived.contains(&false);
    let sources = limits::parts_of_sources(commit, first_id).into_iter();
    sources.filter(move |(_, parts)| arrived.get(parts.clone()).is_some_and(is_split)).map(|(source, _)| source)
}
