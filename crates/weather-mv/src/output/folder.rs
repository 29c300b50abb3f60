//! A load into a folder of Parquet parts.
//!
//! ```text
//! OUT/part-00001-00000-1a2b3c4d.parquet    the first part of the first load
//! OUT/_weather-mv/loads/_00001.json        the record of that load
//! OUT/_weather-mv/staging/                 parts that are not yet published
//! OUT/_weather-mv/_lock                    held by the run that is writing
//! ```
//!
//! Readers pass over names that start with `_`. `docs/architecture.md` says what each crash leaves behind.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use store::durable::{self, Lock};
use store::{AtPath, Listing};
use table::Schema;

use super::record::{LoadedSource, Part, Record};
use super::staging::Staging;
use super::tally::tally;
use crate::plan::{self, History, Plan, Request, Survey};
use crate::run::Runner;
use crate::sources::Sources;
use crate::{Event, Notice, Observer, Result, Summary, stored};

pub(crate) const STATE: &str = "_weather-mv";
pub(crate) const LOCK: &str = "_lock";

pub(crate) fn load(path: &Path, listing: &Listing, request: &Request, observer: Observer) -> Result<Summary> {
    let folder = Folder::at(path);
    let sources = Sources::new(&request.selection);
    // Planning first leaves no new folder behind if the selection fails.
    let mut fresh = None;
    if !folder.state.exists() {
        fresh = Some(plan::survey(listing, request, &History::default(), &sources, observer)?);
    }
    durable::create_folder(&folder.loads())?;
    let _lock = Lock::acquire(&folder.state.join(LOCK), || observer(Event::Waiting))?;
    let past = folder.read_past(listing, request)?;
    folder.publish(&past.unpublished)?;
    let survey = match fresh {
        Some(survey) if past.loads == 0 && past.history.resumed.is_none() => survey,
        _ => plan::survey(listing, request, &past.history, &sources, observer)?,
    };
    folder.run_and_commit(survey, &past, &sources, observer)
}

/// What the folder at `path` holds, as a load would find it. Nothing is written.
pub(crate) fn history(path: &Path, listing: &Listing, request: &Request) -> Result<History> {
    Ok(Folder::at(path).read_past(listing, request)?.history)
}

struct Folder {
    path: PathBuf,
    state: PathBuf,
    staging: Staging,
}

/// What earlier runs left in a folder.
#[derive(Default)]
struct Past {
    history: History,
    /// The number of the last record.
    loads: u32,
    /// Parts whose load was committed just before a crash.
    unpublished: Vec<Part>,
    /// The columns of the oldest parts, which are the fewest and the narrowest.
    first_schema: Option<Schema>,
    last_rejected: Vec<Notice>,
}

impl Folder {
    fn at(path: &Path) -> Self {
        let state = path.join(STATE);
        Self { path: path.to_owned(), staging: Staging::at(state.join("staging"), 1), state }
    }

    fn loads(&self) -> PathBuf {
        self.state.join("loads")
    }

    fn record_path(&self, number: u32) -> PathBuf {
        self.loads().join(format!("_{number:05}.json"))
    }

    fn read_past(&self, listing: &Listing, request: &Request) -> Result<Past> {
        let number = |name: String| name.strip_prefix('_')?.strip_suffix(".json")?.parse().ok();
        let mut numbers: Vec<u32> = names_in(&self.loads())?.into_iter().filter_map(number).collect();
        numbers.sort();
        let published = names_in(&self.path)?;
        let mut past = Past { loads: numbers.last().copied().unwrap_or(0), ..Past::default() };
        for number in numbers {
            let Some(mut record) = stored::read::<Record>(&self.record_path(number))? else { continue };
            let mut present = Vec::new();
            for part in std::mem::take(&mut record.parts) {
                let is_published = published.contains(&part.name);
                let is_waiting = !is_published && number == past.loads && self.staging.part(part.unit, 0).exists();
                present.push(is_published || is_waiting);
                past.unpublished.extend(is_waiting.then_some(part));
            }
            if present.contains(&true) {
                past.first_schema.get_or_insert_with(|| record.schema.clone());
            }
            past.last_rejected = std::mem::take(&mut record.rejected);
            record.add_to(&mut past.history, &present);
        }
        let interrupted = self.staging.interrupted_plan::<Plan>().filter(|plan| {
            let planned: HashSet<_> = plan.sources.iter().map(|source| &source.object.uri).collect();
            plan.request == *request && listing.objects.iter().any(|object| planned.contains(&object.uri))
        });
        past.history.resumed = interrupted.map(|plan| plan.import_time);
        Ok(past)
    }

    fn run_and_commit(&self, survey: Survey, past: &Past, sources: &Sources, observer: Observer) -> Result<Summary> {
        let Survey { plan, mut summary, restamped } = survey;
        let (names, number) = (plan.unit_names(), past.loads + 1);
        let mut receipts = Vec::new();
        if !plan.units.is_empty() {
            self.staging.begin(&plan, &names)?;
            receipts = Runner::new(&plan, sources, observer).run_all(&self.staging, &names)?;
        }
        let tally = tally(&plan, &receipts, &mut summary, observer);
        let part = |(index, &unit): (usize, &usize)| Part {
            name: format!("part-{number:05}-{index:05}-{:.8}.parquet", names[unit]),
            unit: names[unit],
            rows: receipts[unit].rows,
            bytes: receipts[unit].bytes,
        };
        let loaded = tally.sources.into_iter().map(|(source, (content, parts))| {
            let source = &plan.sources[source];
            LoadedSource {
                object: source.object.clone(),
                content,
                extract: source.extract,
                growth: source.growth,
                rows: source.rows,
                parts,
            }
        });
        let record = Record {
            import_time: plan.import_time,
            request: Arc::new(plan.request.clone()),
            schema: plan.schema.clone(),
            parts: tally.units.iter().enumerate().map(part).collect(),
            sources: loaded.collect(),
            rejected: summary.rejected.clone(),
            restamped,
        };
        let has_new_rejections = !record.rejected.is_empty() && record.rejected != past.last_rejected;
        if !record.parts.is_empty() || !record.restamped.is_empty() || has_new_rejections {
            durable::replace(&self.record_path(number), &stored::to_json(&record))?;
            self.publish(&record.parts)?;
        }
        self.staging.clear()?;
        let newest = if record.parts.is_empty() { &past.history.schema } else { &record.schema };
        summary.needs_union_by_name = past.first_schema.as_ref().is_some_and(|first| !first.reads_like(newest));
        Ok(summary)
    }

    fn publish(&self, parts: &[Part]) -> Result<()> {
        for part in parts {
            let path = self.path.join(&part.name);
            fs::rename(self.staging.part(part.unit, 0), &path).at(&path)?;
        }
        if parts.is_empty() { Ok(()) } else { Ok(durable::sync_folder(&self.path)?) }
    }
}

/// None if there is no such folder.
pub(crate) fn names_in(folder: &Path) -> Result<HashSet<String>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(HashSet::new()),
        entries => entries.at(folder)?,
    };
    Ok(entries
        .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
        .collect::<io::Result<_>>()
        .at(folder)?)
}
