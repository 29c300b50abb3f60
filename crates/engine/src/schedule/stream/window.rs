//! The files that arrive during one window. They run as they come, and are committed together.

use std::collections::{HashMap, HashSet};
use std::mem::take;

use jiff::{SignedDuration, Timestamp};
use rayon::prelude::*;
use store::{FileMeta, Listing, VANISHED};

use super::Stream;
use super::source::{Arrival, FileEvent};
use crate::job::grids::{GridWork, ImportTime, STAGING_PREFIX};
use crate::job::{self, Cut, Finished, Planner, Work};
use crate::output::Table;
use crate::scan::grids::Purpose;
use crate::schedule::batch::set_aside;
use crate::schedule::threads::run_job;
use crate::{Error, Event, Notice, Observer, Result, Summary, upkeep};

/// What crashed runs have staged is looked for this often.
const BETWEEN_SWEEPS: SignedDuration = SignedDuration::from_mins(10);

pub(super) struct Window<'a> {
    stream: &'a Stream,
    observer: Observer<'a>,
    table: Table,
    /// The `data_import_time` of its rows.
    pub end: Timestamp,
    arrivals: Vec<Arrival>,
    /// Second versions of files, which need a later time than the first.
    deferred: Vec<Arrival>,
    done: Done,
    last_sweep: Timestamp,
}

/// What has been made of the first arrivals.
#[derive(Default)]
struct Done {
    arrivals: usize,
    files: HashMap<String, FileMeta>,
    rejected: HashSet<(String, String)>,
    jobs: Vec<Finished<GridWork>>,
}

impl<'a> Window<'a> {
    pub fn open(stream: &'a Stream, observer: Observer<'a>) -> Result<Self> {
        Ok(Self {
            stream,
            observer,
            table: open_table(stream)?,
            end: Timestamp::MIN,
            arrivals: Vec::new(),
            deferred: Vec::new(),
            done: Done::default(),
            last_sweep: Timestamp::MIN,
        })
    }

    /// Starts the window that ends at `end`. A run that `is_ending` cannot wait for a later one, and takes its time.
    pub fn begin(&mut self, end: Timestamp, is_ending: bool) {
        let end = if is_ending && end <= self.end { self.end + self.stream.window } else { end };
        if end != self.end {
            self.end = end;
            self.arrivals = take(&mut self.deferred);
        }
    }

    pub fn add(&mut self, arrivals: Vec<Arrival>) {
        self.arrivals.extend(arrivals);
        self.report_pending();
    }

    pub fn arrivals(&self) -> usize {
        self.arrivals.len()
    }

    pub fn has_deferred(&self) -> bool {
        !self.deferred.is_empty()
    }

    fn report_pending(&self) {
        let all = || self.arrivals.iter().chain(&self.deferred);
        (self.observer)(Event::Pending { arrivals: all().count(), oldest: all().map(|arrival| arrival.since).min() });
    }

    /// Plans and runs a job for the arrivals that have none yet.
    pub fn run_new_arrivals(&mut self) -> Result<()> {
        let written = self.arrivals[self.done.arrivals..].iter().filter_map(|arrival| match &arrival.event {
            FileEvent::Written(uri) => Some(uri.as_str()),
            _ => None,
        });
        let found = store::look_up(written.collect::<HashSet<_>>())?;

        let mut listing = Listing::default();
        for arrival in self.arrivals.split_off(self.done.arrivals) {
            let event = match &arrival.event {
                FileEvent::Written(uri) => match found.get(uri) {
                    Some(file) => FileEvent::Listed(file.clone()),
                    None => FileEvent::Bad(Notice::new(uri, VANISHED)),
                },
                other => other.clone(),
            };
            if matches!(&event, FileEvent::Listed(file) if self.has_other_version(file)) {
                self.deferred.push(arrival);
            } else {
                self.add_unless_known(event, &mut listing);
                self.arrivals.push(arrival);
            }
        }
        listing.files.sort_by(|a, b| a.uri.cmp(&b.uri));
        if !listing.files.is_empty() || !listing.unreadable.is_empty() {
            self.run(&listing)?;
        }
        self.done.arrivals = self.arrivals.len();
        Ok(())
    }

    fn add_unless_known(&mut self, event: FileEvent, listing: &mut Listing) {
        match event {
            FileEvent::Listed(file) if !self.done.files.contains_key(&file.uri) => {
                self.done.files.insert(file.uri.clone(), file.clone());
                listing.files.push(file);
            }
            // A file that was loaded and then deleted is no loss.
            FileEvent::Bad(Notice { uri, message })
                if message != VANISHED || self.table.snapshot().versions_of(&uri).is_empty() =>
            {
                let is_new = self.done.rejected.insert((uri.clone(), message.clone()));
                if is_new {
                    listing.unreadable.push((uri, message));
                }
            }
            _ => {}
        }
    }

    /// Whether rows of this file may already have the window's time, and be of another version.
    fn has_other_version(&self, file: &FileMeta) -> bool {
        let newest = self.table.snapshot().versions_of(&file.uri).pop();
        let committed =
            newest.filter(|version| version.load.import_time == self.end).map(|version| &version.source.file);
        let known = self.done.files.get(&file.uri).or(committed);
        known.is_some_and(|known| known != file || file.is_zarr && file.is_remote())
    }

    fn run(&mut self, listing: &Listing) -> Result<()> {
        let mut planner = self.stream.load.planner(listing, Purpose::Load);
        planner.request.import_time = ImportTime::Scheduled(self.end);
        planner.is_tolerant = true;
        planner.earlier_job = self.done.jobs.last().map(|last| &*last.job.work.scan);
        let job = match planner.plan(&mut self.table, Cut::BySize, self.observer) {
            Err(conflict @ Error::Conflict { .. }) => return self.run_without_conflicts(listing, &conflict),
            planned => planned?,
        };
        let staging = job.own_staging(&self.table);
        match run_job(job, staging.clone(), self.stream.writers.get(), self.observer) {
            Err(Error::Damaged(notice)) => {
                staging.clear()?;
                self.refuse(&notice.uri, notice.message.clone());
                let mut rest = Listing {
                    files: listing.files.clone(),
                    unreadable: listing.unreadable.clone(),
                    ..Listing::default()
                };
                set_aside(notice, &mut rest)?;
                return self.run(&rest);
            }
            finished => self.done.jobs.push(finished?),
        }
        Ok(())
    }

    /// Finds the files that the table cannot take by halving, and rejects those.
    fn run_without_conflicts(&mut self, listing: &Listing, conflict: &Error) -> Result<()> {
        let mut unreadable = listing.unreadable.clone();
        if let [only] = &listing.files[..] {
            self.refuse(&only.uri, conflict.to_string());
            unreadable.push((only.uri.clone(), conflict.to_string()));
            return self.run(&Listing { unreadable, ..Listing::default() });
        }
        let (first, second) = listing.files.split_at(listing.files.len() / 2);
        self.run(&Listing { files: first.to_vec(), unreadable, ..Listing::default() })?;
        self.run(&Listing { files: second.to_vec(), ..Listing::default() })
    }

    pub fn commit(&mut self) -> Result<()> {
        loop {
            self.run_new_arrivals()?;
            match job::commit(&mut self.table, &self.done.jobs, self.observer) {
                Ok(true) => break,
                Ok(false) => {}
                Err(Error::RowRefused { uri, cause }) if self.done.files.contains_key(&uri) => {
                    self.refuse(&uri, format!("BigQuery refuses one of its rows: {cause}"))
                }
                Err(error) => return Err(error),
            }
            self.discard_jobs()?;
        }
        if self.done.jobs.is_empty() {
            self.done = Done::default();
            return Ok(());
        }

        let mut summary = Summary { import_time: self.end, ..Summary::default() };
        let mut stagings = Vec::new();
        for finished in take(&mut self.done).jobs {
            if !finished.job.tasks.is_empty() {
                stagings.push(finished.staging.clone());
            }
            summary.add(GridWork::summary(finished, &mut self.table));
        }
        (self.observer)(Event::Committed(&summary));
        stagings.iter().try_for_each(|staging| staging.clear())?;
        upkeep::join_small_parts(&mut self.table, &self.stream.load.cancel)?;
        if self.end > self.last_sweep + BETWEEN_SWEEPS {
            job::remove_spent_stagings::<GridWork>(&self.table, STAGING_PREFIX)?;
            self.last_sweep = self.end;
        }
        Ok(())
    }

    /// Rejects the objects that are denied although their bucket is not. Returns whether `error` was about one of them.
    pub fn refuse_denied(&mut self, error: &Error) -> bool {
        let (Error::Environment(Notice { uri, .. }) | Error::Store(store::Error::Remote { uri, .. })) = error else {
            return false;
        };
        let mut others: HashSet<_> = self.arrivals.iter().filter_map(|arrival| arrival.event.uri()).collect();
        if !others.remove(uri.as_str()) || !store::is_denied_alone(uri) {
            return false;
        }
        let denied = others.into_par_iter().filter(|uri| store::is_denied_alone(uri)).map(str::to_owned);
        for uri in store::on_waiting_threads(|| denied.collect::<Vec<_>>()).iter().chain([uri]) {
            self.refuse(uri, "access to it is denied; allow that, and load it with a batch".to_owned());
        }
        true
    }

    /// Makes the file a rejected one, should its arrival be planned again.
    fn refuse(&mut self, uri: &str, cause: String) {
        for Arrival { event, .. } in &mut self.arrivals {
            if event.uri() == Some(uri) {
                *event = FileEvent::Bad(Notice::new(uri, &cause));
            }
        }
    }

    /// The arrivals stay, as if they were new.
    fn discard_jobs(&mut self) -> Result<()> {
        let jobs = take(&mut self.done).jobs;
        jobs.iter().filter(|finished| !finished.job.tasks.is_empty()).try_for_each(|finished| finished.staging.clear())
    }

    /// After a failure, reads the table afresh, which finishes a commit that the failure has cut short.
    pub fn start_again(&mut self) -> Result<()> {
        self.table = open_table(self.stream)?;
        self.discard_jobs()
    }

    /// What to acknowledge once the window is committed.
    pub fn take_ack_ids(&mut self) -> Vec<String> {
        let ack_ids = take(&mut self.arrivals).into_iter().filter_map(|arrival| arrival.ack_id).collect();
        self.report_pending();
        ack_ids
    }

    pub fn close(mut self) -> Result<()> {
        self.table.close()?;
        job::remove_spent_stagings::<GridWork>(&self.table, STAGING_PREFIX)
    }
}

fn open_table(stream: &Stream) -> Result<Table> {
    let mut table = stream.load.output.table_for_stream(stream.writers)?;
    table.update()?;
    Ok(table)
}
