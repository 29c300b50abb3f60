//! Reads the headers of all files, and makes the plan.

use std::collections::BTreeSet;

use grids::{Outline, Selection, columns};
use jiff::Timestamp;
use rayon::prelude::*;
use store::{Digest, Listing, Object};
use table::Field;

use super::history::{History, Verdict};
use super::{Extract, Growth, Plan, PlannedSource, Request, units};
use crate::sources::Sources;
use crate::{Error, Event, Notice, Observer, Result, Summary};

/// The outlines of this many files are in memory at once.
const BATCH_FILES: usize = 512;
/// The most names that a message lists.
const LISTED_NAMES: usize = 200;

/// A plan, and what else the headers told.
pub(crate) struct Survey {
    pub plan: Plan,
    /// All but the figures of what will be written.
    pub summary: Summary,
    /// Files with the content that was loaded before, but another stamp.
    pub restamped: Vec<Object>,
}

#[expect(clippy::large_enum_variant, reason = "nearly every file is of the largest kind")]
enum Finding {
    Held,
    Clash,
    Outside(Outline),
    Load(Outline, PlannedSource),
}

pub(crate) fn survey(
    listing: &Listing,
    request: &Request,
    history: &History,
    sources: &Sources,
    observer: Observer,
) -> Result<Survey> {
    let now = || Timestamp::from_microsecond(Timestamp::now().as_microsecond()).expect("now is a time");
    let import_time = request.import_time.or(history.resumed).unwrap_or_else(now);
    let mut schema = history.schema.clone();
    schema.unite(&columns::provenance()).map_err(|error| Error::Selection(error.to_string()))?;
    let mut surveyor = Surveyor {
        survey: Survey {
            plan: Plan { request: request.clone(), import_time, schema, sources: Vec::new(), units: Vec::new() },
            summary: Summary { import_time, resumed: history.resumed.is_some(), ..Summary::default() },
            restamped: Vec::new(),
        },
        observer,
        last_fields: Vec::new(),
        variables: BTreeSet::new(),
        found: BTreeSet::new(),
        notes: BTreeSet::new(),
        left_out: None,
    };
    observer(Event::Listed { files: listing.objects.len() });
    for (uri, cause) in &listing.unreadable {
        surveyor.reject(uri, cause);
    }
    for objects in listing.objects.chunks(BATCH_FILES) {
        let look = |object| (look_at(object, request, import_time, history, sources), observer(Event::Surveyed)).0;
        for (object, finding) in objects.iter().zip(objects.par_iter().map(look).collect::<Vec<_>>()) {
            match finding {
                Ok((finding, is_restamped)) => {
                    surveyor.survey.restamped.extend(is_restamped.then(|| object.clone()));
                    surveyor.add(object, finding)?;
                }
                Err(cause) => surveyor.reject(&object.uri, cause),
            }
        }
    }
    surveyor.finish()
}

/// What to do with a file, and whether it has merely been touched since it was loaded.
fn look_at(
    object: &Object,
    request: &Request,
    import_time: Timestamp,
    history: &History,
    sources: &Sources,
) -> grids::Result<(Finding, bool)> {
    let mut comparison = history.compare(object, request)?;
    if comparison.was_loaded_by(request) {
        return Ok((Finding::Held, comparison.is_restamped));
    }
    // A file that is still being written would be blamed for the wrong thing.
    let open =
        |from| sources.open(object, from).or_else(|cause| object.check_unchanged().map_err(Into::into).and(Err(cause)));
    let mut opened = open(None)?;
    let mut growth = Growth { last_time: opened.source.outline().last_time, from: None };
    if comparison.standing.is_empty() {
        comparison.standing = history.before_growth(object, growth.last_time, request);
        if let Some(loaded) = comparison.same_selection(request).filter_map(|version| version.growth.last_time).max() {
            growth.from = Timestamp::from_microsecond(loaded + 1).ok();
            opened = open(growth.from)?;
            if opened.source.outline().rows == 0 {
                return Ok((Finding::Held, false));
            }
        }
    }
    let mut outline = opened.source.outline().clone();
    let Selection { area, sites, options, grid_file, .. } = &request.selection;
    let keys: BTreeSet<_> = outline.fields.iter().map(|field| &field.key).collect();
    let extract = Extract {
        digest: Digest::of_json(&(keys, area, sites, options, grid_file, outline.rows)),
        times: outline.times,
    };
    let finding = match comparison.verdict(&extract) {
        _ if outline.rows == 0 => Finding::Outside(outline),
        Verdict::Skip => Finding::Held,
        Verdict::Clash => Finding::Clash,
        Verdict::Load => {
            sources.offer(object, &opened);
            let superseded = || comparison.versions.iter().filter(|version| version.overlaps(&extract));
            if superseded().any(|version| version.import_time == import_time) {
                outline.notes.push(
                    "an earlier version has the same data_import_time, so nothing tells their rows apart".to_owned(),
                );
            }
            let Outline { slices, rows, values, first_time, .. } = outline;
            let (is_new_version, fields) =
                (superseded().next().is_some(), (outline.fields_read, outline.fields_written));
            Finding::Load(
                outline,
                PlannedSource {
                    object: object.clone(),
                    slices,
                    rows,
                    values,
                    first_time,
                    extract,
                    is_new_version,
                    growth,
                    fields,
                },
            )
        }
    };
    Ok((finding, comparison.is_restamped))
}

/// Gathers the findings in the order of the files.
struct Surveyor<'a> {
    survey: Survey,
    observer: Observer<'a>,
    /// The columns of the file before, which the next one usually has too.
    last_fields: Vec<Field>,
    variables: BTreeSet<String>,
    found: BTreeSet<String>,
    notes: BTreeSet<String>,
    /// Why the first file outside the selection is outside it.
    left_out: Option<Notice>,
}

impl Surveyor<'_> {
    fn reject(&mut self, uri: &str, cause: impl ToString) {
        (self.observer)(Event::Rejected(self.survey.summary.rejected.push_mut(Notice::new(uri, cause))));
    }

    fn add(&mut self, object: &Object, finding: Finding) -> Result<()> {
        let Survey { plan, summary, .. } = &mut self.survey;
        let outline = match finding {
            Finding::Held => {
                summary.files_skipped += 1;
                self.found.extend(plan.request.selection.variables.iter().cloned());
                return Ok(());
            }
            Finding::Clash => {
                return Err(Error::Selection(format!(
                    "the output already holds {} with another selection; add --reload to append this one as a new version, \
                     or load into another output",
                    object.uri
                )));
            }
            Finding::Outside(outline) => {
                summary.files_outside += 1;
                summary.fields_read += outline.fields_read;
                if self.left_out.is_none() {
                    self.left_out = outline.left_out.as_ref().map(|why| Notice::new(&object.uri, why));
                }
                outline
            }
            Finding::Load(mut outline, source) => {
                if outline.fields != self.last_fields {
                    if let Err(cause) = plan.schema.unite(&outline.fields) {
                        self.reject(&object.uri, cause);
                        return Ok(());
                    }
                    outline.notes.extend(plan.schema.other_units(&outline.fields));
                    self.last_fields = outline.fields.clone();
                }
                plan.sources.push(source);
                outline
            }
        };
        let new_notes = outline.notes.into_iter().filter(|note| self.notes.insert(note.clone()));
        summary.notes.extend(new_notes.map(|note| Notice::new(&object.uri, note)));
        self.variables.extend(outline.variables);
        self.found.extend(outline.found);
        Ok(())
    }

    fn finish(mut self) -> Result<Survey> {
        let Survey { plan, summary, .. } = &mut self.survey;
        let unknown: Vec<_> =
            plan.request.selection.variables.iter().filter(|name| !self.found.contains(*name)).cloned().collect();
        if !unknown.is_empty() && !self.variables.is_empty() {
            let mut names: Vec<_> = self.variables.iter().take(LISTED_NAMES).cloned().collect();
            if self.variables.len() > LISTED_NAMES {
                names.push(format!("and {} more", self.variables.len() - LISTED_NAMES));
            }
            return Err(Error::Selection(format!(
                "no input has {}; the variables are {}",
                unknown.join(" or "),
                names.join(", ")
            )));
        }
        if plan.sources.is_empty() && summary.files_skipped == 0 && summary.files_outside > 0 {
            let why = self.left_out.map(|Notice { uri, message }| format!("; in {uri}, {message}"));
            return Err(Error::Selection(format!("the selection matches no rows{}", why.unwrap_or_default())));
        }
        plan.units = units::cut(&plan.sources);
        summary.schema = plan.schema.clone();
        Ok(self.survey)
    }
}
