//! A BigQuery table.
//!
//! `preflight` checks that it can be used, `columns` fits the schema to it, and `limits` fits the parts to its jobs.
//! An entry in the `ledger` commits a load. Its `delivery` then follows, by load `jobs` or by pending `streams`.
//! The table keeps all `versions` of a file, and its `view` gives the current rows.

mod columns;
mod delivery;
mod heartbeat;
mod jobs;
mod ledger;
mod limits;
mod preflight;
mod settings;
mod streams;
mod versions;
mod view;

use std::collections::HashSet;
use std::num::NonZeroUsize;

use gcp::bigquery::{Client, Table, TableName};
use grids::Selection;
use net::ErrorKind;
use store::Location;

use self::ledger::{Delivery, Entry, Ledger, Load, Past};
pub use self::settings::BigQueryTable;
use super::{Backend, Incoming, PartLayout};
use crate::log::{Action, Commit, Layout, Partitioning, Snapshot, SourceId, migration};
use crate::{Error, Event, Notice, Observer, Result};

/// One query reads any number of entries, so checkpoints can be further apart than in a folder.
const ENTRIES_PER_CHECKPOINT: u32 = 10_000;

pub(super) struct BigQuery {
    settings: BigQueryTable,
    client: Client,
    /// In a stream, how many of BigQuery's streams are filled at once.
    writers: Option<NonZeroUsize>,
    state: Location,
    /// `None` until there is a table.
    table: Option<(Table, Ledger)>,
    /// What the next entry of the ledger is to say.
    past: Past,
    /// Whether the last entry is of a format that had no version records, so that the next must add them all.
    lacks_version_records: bool,
    /// The query that the view was last to have.
    view_query: Option<String>,
    /// The files that were rejected before there was a table, and so a ledger.
    unrecorded: Vec<Notice>,
    notes: Vec<Notice>,
    /// The messages of all notes on the table so far.
    noted: HashSet<String>,
}

/// A load in the ledger whose outcome is not known yet.
struct OpenLoad {
    number: u32,
    commit: Commit,
    delivery: Delivery,
}

impl BigQuery {
    pub fn connect(settings: &BigQueryTable, writers: Option<NonZeroUsize>) -> Result<Self> {
        let mut settings = settings.clone();
        if writers.is_some() {
            settings.temp_location = None;
        }
        let mut backend = Self {
            client: settings.connect()?,
            state: settings.state()?,
            settings,
            writers,
            table: None,
            past: Past::default(),
            lacks_version_records: false,
            view_query: None,
            unrecorded: Vec::new(),
            notes: Vec::new(),
            noted: HashSet::new(),
        };
        backend.look_for_table()?;
        Ok(backend)
    }

    /// Names the table in the error of a call.
    fn checked<T>(&self, answer: net::Result<T>) -> Result<T> {
        answer.map_err(|cause| self.settings.failed(cause))
    }

    fn look_for_table(&mut self) -> Result<()> {
        match self.checked(self.client.table(&self.settings.name))? {
            Some(table) => self.adopt(table),
            None => Ok(()),
        }
    }

    fn adopt(&mut self, table: Table) -> Result<()> {
        let name = &self.settings.name;
        if !table.is_table() {
            return Err(Error::Selection(format!("{name} is a view or the like, to which rows cannot be added")));
        }
        if let Some(column) = table.columns().iter().find(|column| !column.is_nullable) {
            return Err(Error::Selection(format!(
                "the column {} of {name} is required or repeated, and loads need columns that may be NULL",
                column.name
            )));
        }
        if !self.checked(self.client.may_append_to(name))? {
            return Err(self.settings.failed(net::Error::new(ErrorKind::Denied, "rows may not be added to it")));
        }
        let ledger = self.checked(Ledger::of(&self.client, name, &table, |it| self.check_not_lost(it, &table)))?;
        self.table = Some((table, ledger));
        Ok(())
    }

    /// Without its ledger, all files would load a second time into a table that has their rows.
    fn check_not_lost(&self, ledger: &TableName, table: &Table) -> net::Result<()> {
        if !table.has_label(ledger::LABEL) || self.is_empty()? {
            return Ok(());
        }
        let cause = format!(
            "its record of loaded files, {ledger}, is gone, so they would load twice; restore that table, empty this \
             one, or remove its label {} to start a new record",
            ledger::LABEL
        );
        Err(net::Error::new(ErrorKind::Refused, cause))
    }

    fn create_table(&mut self, incoming: &Incoming) -> Result<()> {
        let mut layout = incoming.layout.clone();
        if self.client.expires_partitions() {
            layout.partitioning.get_or_insert(Partitioning::None);
        }
        let incoming = Incoming { schema: incoming.schema, files: incoming.files.clone(), layout: &layout };
        let design = self.settings.design(&incoming)?;
        let table = self.checked(self.client.create_table(&self.settings.name, &design.columns, design.settings))?;
        self.adopt(table)
    }

    /// Makes the table, or adds the columns that it lacks.
    fn fit_table(&mut self, incoming: &Incoming) -> Result<PartLayout> {
        if self.table.is_none() {
            self.create_table(incoming)?;
        }
        let settings = &self.settings;
        let conflict = |cause| settings.conflict(cause);
        let (table, _) = self.table.as_mut().expect("there is a table");
        // Another run may add columns at the same time, so the table is looked at again after each change.
        loop {
            let partition_limit =
                limits::check_partitions(limits::partition_unit(table), incoming).map_err(conflict)?;
            limits::check_lifetime(table, incoming).map_err(conflict)?;
            let (schema, lacking) = columns::fit(incoming.schema, &table.columns()).map_err(conflict)?;
            if lacking.is_empty() {
                return Ok(PartLayout { schema, layout: Layout::default(), partition_limit });
            }
            *table =
                self.client.add_columns(&settings.name, table, &lacking).map_err(|cause| settings.failed(cause))?;
        }
    }

    /// The table is whole without its view, so a failure only gets a note.
    fn update_view(&mut self) {
        let Some((table, ledger)) = &self.table else { return };
        let name = &self.settings.name;
        let query = view::query(name, table, ledger);
        if query == self.view_query {
            return;
        }
        match view::update(&self.client, name, table, ledger) {
            Ok(()) => self.view_query = query,
            Err(cause) => self.note_once(format!("the view {} was not made or updated: {cause}", view::name_for(name))),
        }
    }

    fn note_unmet_flags(&mut self, asked: &Layout) {
        let Some((table, _)) = &self.table else { return };
        for flag in columns::unmet_flags(table, asked) {
            self.note_once(format!("it keeps the layout that it has, because {flag} applies only to a new table"));
        }
    }

    /// Adds a note on the table, which a stream does not repeat for each window.
    fn note_once(&mut self, message: String) {
        if self.noted.insert(message.clone()) {
            self.notes.push(Notice::new(&self.settings.name.to_string(), message));
        }
    }

    fn ledger(&self) -> &Ledger {
        &self.table.as_ref().expect("there is a table").1
    }

    /// Whether someone has deleted all rows.
    fn is_empty(&self) -> net::Result<bool> {
        let mut is_empty = true;
        let sql = format!("SELECT 1 FROM `{}` LIMIT 1", self.settings.name);
        match self.client.query(&sql, &[], |_| is_empty = false) {
            Ok(()) => Ok(is_empty),
            // A table that demands a filter on its partitions refuses the query.
            Err(error) if error.kind == ErrorKind::Refused => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Applies the entries that `snapshot` lacks, and returns the last load if no entry has its outcome.
    fn read_ledger(&mut self, snapshot: &mut Snapshot) -> Result<Option<OpenLoad>> {
        let mut open: Option<OpenLoad> = None;
        for stored in self.checked(self.ledger().entries_after(&self.client, snapshot.version))? {
            let number = stored.number;
            let Entry { past, load } = stored.parse(&self.ledger().name)?;
            if let Some(before) = open.take() {
                let parts = before.commit.added_parts().count();
                match past.outcome.filter(|arrived| before.number < number && arrived.len() == parts) {
                    Some(arrived) => delivery::apply(snapshot, before.number, before.commit, &arrived),
                    // Runs whose jobs are in different projects can take the same number.
                    None => drop(self.deliver(snapshot, before, false)?),
                }
            }
            if past.starts_afresh {
                snapshot.mark_incomplete(0..snapshot.next_source_id());
            }
            self.past = Past::default();
            self.lacks_version_records = stored.has_old_format();
            match load {
                Some(Load { commit, delivery }) => {
                    open = Some(OpenLoad { number, commit: commit.into_commit(snapshot), delivery });
                }
                None => snapshot.version = number,
            }
        }
        Ok(open)
    }

    /// Finishes the delivery of a load, and applies it. Returns why some of its rows have not arrived.
    fn deliver(&mut self, snapshot: &mut Snapshot, load: OpenLoad, is_ours: bool) -> Result<Option<net::Error>> {
        let OpenLoad { number, commit, delivery } = load;
        let prefix = format!("{}_{number}", self.ledger().id_prefix);
        let first_id = snapshot.next_source_id();
        let outcome = delivery.finish(&self.settings, &self.client, &prefix, &commit, first_id, is_ours)?;
        self.notes.extend(delivery::notes_on_split_files(&commit, first_id, &outcome.arrived));
        delivery::apply(snapshot, number, commit, &outcome.arrived);
        self.past.outcome = Some(outcome.arrived);
        Ok(outcome.cause)
    }

    /// Decides on the jobs of a commit, or fills its streams.
    fn plan_delivery(
        &self,
        table: &Table,
        commit: &Commit,
        first_id: SourceId,
        observer: Observer,
    ) -> Result<Delivery> {
        let project = self.client.project().to_owned();
        let mut delivery = Delivery { state: self.state.clone(), project, jobs: Vec::new(), streams: Vec::new() };
        if let Some(writers) = self.writers.filter(|_| limits::can_stream(table, commit)) {
            let parts: Vec<_> = commit.added_parts().map(|(_, staged)| staged.location_in(&self.state)).collect();
            delivery.streams = streams::fill(&self.settings, &parts, writers.get())?;
        } else {
            let is_uploaded = !delivery::is_in_cloud_storage(&self.state);
            delivery.jobs = limits::cut_into_jobs(commit, first_id, limits::partition_unit(table), is_uploaded);
            observer(Event::Delivering { jobs: delivery.jobs.len() });
        }
        Ok(delivery)
    }

    /// Adds the entry that follows `snapshot`, and returns false if another run has.
    fn add_entry(&mut self, snapshot: &Snapshot, load: Option<Load<&Commit>>) -> Result<bool> {
        let mut records = Vec::new();
        if self.lacks_version_records {
            records = versions::records(&migration::pending_replacements(snapshot), snapshot, &Commit::default());
        }
        if let Some(Load { commit, .. }) = &load {
            records.extend(versions::records(&commit.replacements, snapshot, commit));
        }
        let entry = Entry { past: self.past.clone(), load };
        let is_frequent = self.writers.is_some();
        let is_ours =
            self.checked(self.ledger().add(&self.client, snapshot.version + 1, &entry, &records, is_frequent))?;
        if is_ours {
            self.past = Past::default();
            self.lacks_version_records = false;
        }
        Ok(is_ours)
    }
}

impl Backend for BigQuery {
    fn state(&self) -> &Location {
        &self.state
    }

    fn has_unrecorded_rows(&self) -> Result<bool> {
        Ok(self.table.is_some() && !self.checked(self.is_empty())?)
    }

    fn has_fixed_types(&self) -> bool {
        true
    }

    fn update(&mut self, snapshot: &mut Snapshot) -> Result<()> {
        if self.table.is_none() {
            self.look_for_table()?;
        }
        if self.table.is_none() {
            return Ok(());
        }
        let is_first = snapshot.version == 0;
        if is_first && let Some(checkpoint) = self.checked(self.ledger().last_checkpoint(&self.client))? {
            *snapshot = checkpoint;
        }
        if let Some(open) = self.read_ledger(snapshot)? {
            self.deliver(snapshot, open, false)?;
            self.close(snapshot)?;
        } else if self.lacks_version_records {
            self.close(snapshot)?;
        }
        let expects_rows = || snapshot.versions().any(|version| version.is_complete && !version.is_copy());
        if is_first && expects_rows() && self.checked(self.is_empty())? {
            snapshot.mark_incomplete(0..snapshot.next_source_id());
            self.past.starts_afresh = true;
        }
        Ok(())
    }

    fn adapt(&self, selection: &mut Selection) -> Option<Notice> {
        let (table, _) = self.table.as_ref()?;
        let layout = columns::grib_layout(table).filter(|&layout| layout != selection.grib_layout)?;
        selection.grib_layout = layout;
        let message = format!("its GRIB layout is {}, which is kept", format!("{layout:?}").to_lowercase());
        Some(Notice::new(&self.settings.name.to_string(), message))
    }

    fn prepare(&mut self, incoming: &Incoming, _: &Snapshot) -> Result<PartLayout> {
        self.note_unmet_flags(incoming.layout);
        let layout =
            if incoming.files.is_empty() { PartLayout::of(incoming.schema) } else { self.fit_table(incoming)? };
        self.update_view();
        Ok(layout)
    }

    fn commit(&mut self, snapshot: &mut Snapshot, mut commit: Commit, observer: Observer) -> Result<bool> {
        let Some((table, _)) = &self.table else {
            self.unrecorded.extend(commit.load().into_iter().flat_map(|load| load.rejected.clone()));
            return Ok(true);
        };
        for action in &mut commit.actions {
            if let Action::AddLoad(load) = action {
                load.rejected.extend_from_slice(&self.unrecorded);
            }
        }
        let delivery = self.plan_delivery(table, &commit, snapshot.next_source_id(), observer)?;
        let number = snapshot.version + 1;
        if !self.add_entry(snapshot, Some(Load { commit: &commit, delivery: delivery.clone() }))? {
            return Ok(false);
        }
        self.unrecorded.clear();
        self.notes.extend(versions::notes_on_reused_import_time(snapshot, &commit));

        let cause = self.deliver(snapshot, OpenLoad { number, commit, delivery }, true)?;
        if self.writers.is_none() {
            self.close(snapshot)?;
        }
        if let Some(cause) = cause {
            return Err(self.settings.failed(cause));
        }
        if snapshot.needs_checkpoint(ENTRIES_PER_CHECKPOINT) {
            // The ledger is whole without it.
            self.ledger().add_checkpoint(&self.client, snapshot).ok();
        }
        Ok(true)
    }

    fn take_notes(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.notes)
    }

    fn close(&mut self, snapshot: &mut Snapshot) -> Result<()> {
        // If another run has taken the next number, its entry has the outcome.
        let has_news = self.past.outcome.is_some() || self.lacks_version_records;
        if has_news && self.add_entry(snapshot, None)? {
            snapshot.version += 1;
        }
        Ok(())
    }
}

/// Stands for a table that does not exist yet, so that a dry run needs no access to BigQuery.
pub(super) struct NewTable {
    settings: BigQueryTable,
    state: Location,
}

impl NewTable {
    pub fn of(settings: &BigQueryTable) -> Result<Self> {
        // Nothing is ever staged there, so a dry run finds no interrupted load.
        let state = Location::at(std::env::temp_dir().join("weather-mv-dry-run"))?;
        Ok(Self { settings: settings.clone(), state })
    }
}

impl Backend for NewTable {
    fn state(&self) -> &Location {
        &self.state
    }

    fn update(&mut self, _: &mut Snapshot) -> Result<()> {
        Ok(())
    }

    fn prepare(&mut self, incoming: &Incoming, _: &Snapshot) -> Result<PartLayout> {
        if incoming.files.is_empty() {
            return Ok(PartLayout::of(incoming.schema));
        }
        Ok(self.settings.design(incoming)?.layout)
    }

    fn commit(&mut self, _: &mut Snapshot, _: Commit, _: Observer) -> Result<bool> {
        Err(Error::Usage("a dry run writes nothing".to_owned()))
    }
}
