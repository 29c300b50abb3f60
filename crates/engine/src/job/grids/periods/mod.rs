//! Plans `--resample` and `--deaccumulate` for a table that may already have some of the periods.
//!
//! A period is *touched* if a new file has values in it, or changes how it is made. A touched period is made again from
//! all its files, of which `partners` finds those that were loaded before. Its rows are stored under the name of the new
//! file that has touched it, and supersede the rows that the period had.

mod partners;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use grids::periods::{Context, PeriodId, PeriodRows, keys};

use self::partners::Partners;
use super::{NewVersion, Request, Superseded};
use crate::log::{Snapshot, Source, SourceId, Version};
use crate::scan::grids::Headers;
use crate::scan::grids::periods::{self, OwnedPeriod, PeriodInput};
use crate::{Error, Notice, Result};

/// Refuses rows that stand for other periods than those of the table.
pub(super) fn check_table(snapshot: &Snapshot, request: &Request) -> Result<()> {
    let ours = request.selection.periods.flags();
    match snapshot.period_flags() {
        Some(theirs) if theirs != ours => Err(Error::Selection(format!(
            "the output was loaded with {theirs}, and this load has {ours}; use the same flags, or another output"
        ))),
        _ => Ok(()),
    }
}

/// Gives the sources of the scan their periods, and their `versions` the rows that those supersede.
pub(super) fn plan(
    headers: &mut Headers,
    versions: &mut [NewVersion],
    new_copies: &[Source],
    snapshot: &Snapshot,
    request: &Request,
    is_tolerant: bool,
) -> Result<()> {
    let mut planner =
        PeriodPlanner::new(headers, versions, Partners::new(snapshot, versions, new_copies), snapshot, request);
    let mut planned = planner.plan_touched(headers)?;
    planner.spare_periods(&planned, headers);
    planned.retain(|id, _| planner.touched.contains_key(&keys::of_period(id)));

    let with_source = |(id, rows)| OwnedPeriod { source: planner.touched[&keys::of_period(&id)], id, rows };
    let mut planned: Vec<_> = planned.into_iter().map(with_source).collect();
    // Once a table has begun, windows that do not fit may only mean that steps arrive out of order.
    let is_tolerant = is_tolerant || snapshot.next_source_id() > 0;
    periods::report(&planned, &planner.inputs, is_tolerant, &mut headers.summary)?;

    // A period that had rows and now has no values gets NULLs, unless all rows of that earlier source go.
    let dropped = planner.supersede(versions);
    let has_remaining_rows =
        |key: u64| planner.owners.get(&key).and_then(|it| it.last()).is_some_and(|it| !dropped.contains(&it.id));
    planned.retain(|period| !period.rows.recipes.is_empty() || has_remaining_rows(keys::of_period(&period.id)));

    for period in &planned {
        planner.keys_of_new[period.source].insert(keys::of_rows(keys::of_period(&period.id)));
    }
    for (source, keys) in headers.scan.sources.iter_mut().zip(planner.keys_of_new) {
        source.row_keys = keys.into_iter().collect();
    }
    headers.take_periods(planned, &planner.inputs)
}

struct PeriodPlanner<'a> {
    snapshot: &'a Snapshot,
    request: &'a Request,
    partners: Partners<'a>,
    /// The new files, and then the partners that have been opened.
    inputs: Vec<PeriodInput>,
    keys_of_new: Vec<BTreeSet<u64>>,
    /// The keys of the variables that the table has forecasts of, and of those that the new files add.
    known_forecasts: BTreeSet<u64>,
    forecasts: BTreeSet<u64>,
    /// The key of each touched period, with the index of the source that gets its rows.
    touched: HashMap<u64, usize>,
    /// For each of those, the sources that have had its rows, from the oldest to the newest.
    owners: HashMap<u64, Vec<Version<'a>>>,
}

impl<'a> PeriodPlanner<'a> {
    fn new(
        headers: &Headers,
        versions: &[NewVersion],
        partners: Partners<'a>,
        snapshot: &'a Snapshot,
        request: &'a Request,
    ) -> Self {
        let inputs: Vec<_> = headers.scan.sources.iter().map(PeriodInput::of).collect();
        let logged_keys = partners.logged.iter().flat_map(|version| version.source.row_keys.iter().copied());
        let known_forecasts: BTreeSet<_> = logged_keys.filter(|&key| keys::is_forecast(key)).collect();
        let mut forecasts = known_forecasts.clone();
        forecasts.extend(inputs.iter().flat_map(|input| keys::of_forecasts(&input.cubes)));
        let keys_of_new: Vec<_> =
            inputs.iter().map(|it| keys::of_file(&it.cubes, &request.selection.periods, &forecasts)).collect();

        let mut touched = HashMap::new();
        for (index, (own_keys, version)) in keys_of_new.iter().zip(versions).enumerate() {
            let dropped =
                version.supersedes.iter().filter(|it| it.is_at_all_times).filter_map(|it| snapshot.version(it.source));
            let losing_rows = dropped.flat_map(|old| owned_periods(&old));
            for key in own_keys.iter().copied().filter(|&key| keys::is_period(key)).chain(losing_rows) {
                touched.entry(key).or_insert(index);
            }
        }
        Self {
            snapshot,
            request,
            partners,
            inputs,
            keys_of_new,
            known_forecasts,
            forecasts,
            touched,
            owners: HashMap::new(),
        }
    }

    /// Opens partners until all touched periods have all their files. The result has some other periods too.
    fn plan_touched(&mut self, headers: &mut Headers) -> Result<BTreeMap<PeriodId, PeriodRows>> {
        let new_files = self.keys_of_new.len();
        loop {
            self.find_owners();
            let spans = headers.scan.sources.iter().map(|source| source.valid_times);
            let wanted = self.partners.wanted(&self.touched, self.keys_of_new.iter().zip(spans));
            self.inputs.extend(self.partners.open(wanted, &mut headers.scan)?);

            let lost_ends = self.partners.lost_ends();
            let context =
                Context { periods: &self.request.selection.periods, forecasts: &self.forecasts, lost_ends: &lost_ends };
            let planned = periods::plan(&self.inputs, 0..self.inputs.len(), &context);
            if self.inputs.len() == new_files {
                return Ok(planned);
            }

            let before = periods::plan(
                &self.inputs,
                new_files..self.inputs.len(),
                &Context { forecasts: &self.known_forecasts, ..context },
            );
            let touched_before = self.touched.len();
            for id in planned.keys().chain(before.keys()) {
                let recipes = |periods: &'_ BTreeMap<PeriodId, PeriodRows>| {
                    periods.get(id).map(|it| it.recipes.clone()).unwrap_or_default()
                };
                if recipes(&planned) != recipes(&before) {
                    let source = planned.get(id).map(PeriodRows::first_input).filter(|&input| input < new_files);
                    self.touched.entry(keys::of_period(id)).or_insert(source.unwrap_or(0));
                }
            }
            if self.touched.len() == touched_before {
                return Ok(planned);
            }
        }
    }

    /// A source loses all its rows at some times together, so its other series at those times are touched too.
    fn find_owners(&mut self) {
        loop {
            let touched_before = self.touched.len();
            let mut by_times = HashMap::new();
            for (&key, &source) in &self.touched {
                by_times
                    .entry(keys::times_of(key))
                    .and_modify(|least: &mut usize| *least = source.min(*least))
                    .or_insert(source);
            }

            self.owners.clear();
            for version in &self.partners.logged {
                let is_superseded = self.partners.is_superseded(version);
                let candidates = || owned_periods(version).filter(|&key| by_times.contains_key(&keys::times_of(key)));
                let lost: HashSet<_> = candidates()
                    .filter(|key| is_superseded || self.touched.contains_key(key))
                    .map(keys::times_of)
                    .collect();
                for key in candidates().filter(|&key| lost.contains(&keys::times_of(key))) {
                    self.touched.entry(key).or_insert(by_times[&keys::times_of(key)]);
                    self.owners.entry(key).or_default().push(*version);
                }
            }
            if self.touched.len() == touched_before {
                return;
            }
        }
    }

    /// Leaves those periods as they are that the user has deleted, or whose rows can no longer be made whole.
    fn spare_periods(&mut self, planned: &BTreeMap<PeriodId, PeriodRows>, headers: &mut Headers) {
        let mut spared = HashSet::new();
        let mut complete = HashSet::new();
        for (id, rows) in planned {
            let key = keys::of_period(id);
            let time = id.nearest_time(self.inputs[rows.any_slice.input].cubes[rows.any_slice.cube].calendar);
            if self.owners.get(&key).and_then(|it| it.last()).is_some_and(|owner| self.has_deleted(owner.id, time)) {
                spared.insert(keys::times_of(key));
            }
            if rows.incomplete.is_empty() {
                complete.insert(key);
            }
        }

        for gone in &self.partners.gone {
            let mut shared = gone.source.row_keys.iter().filter(|key| self.touched.contains_key(key)).peekable();
            if shared.peek().is_some() {
                let message = "it is gone or has changed, so the periods that it shares with new files cannot be made again; \
                               put it back, and load those files with --reload";
                headers.summary.add_note(Notice::new(&gone.source.file.uri, message));
            }
            spared.extend(shared.filter(|key| self.owners.contains_key(key)).map(|&key| keys::times_of(key)));
        }
        for overwritten in &self.partners.overwritten {
            let lacking = overwritten
                .source
                .row_keys
                .iter()
                .filter(|key| self.owners.contains_key(key) && !complete.contains(key));
            spared.extend(lacking.map(|&key| keys::times_of(key)));
        }
        self.touched.retain(|&key, _| !spared.contains(&keys::times_of(key)));
    }

    fn has_deleted(&self, source: SourceId, time: i64) -> bool {
        let mut deletions = self.snapshot.deletions.iter().filter(|(_, deletion)| deletion.sources.contains(source));
        !self.request.reload && deletions.any(|(_, it)| it.times.as_ref().is_some_and(|times| times.contains(time)))
    }

    /// Tells the new `versions` whose rows they supersede. Returns the sources that lose all their rows.
    fn supersede(&self, versions: &mut [NewVersion]) -> HashSet<SourceId> {
        let mut pairs = BTreeMap::new();
        for (key, owners) in &self.owners {
            for owner in owners {
                pairs.extend(self.touched.get(key).map(|&source| ((owner.id, source), *owner)));
            }
        }
        let mut dropped: HashSet<_> =
            versions.iter().flat_map(|it| &it.supersedes).filter(|it| it.is_at_all_times).map(|it| it.source).collect();
        for ((id, source), owner) in pairs {
            let is_at_all_times = owned_periods(&owner).all(|key| self.touched.contains_key(&key));
            dropped.extend(is_at_all_times.then_some(id));
            versions[source].takes_over.push(Superseded { source: id, is_at_all_times, keeps_other_sites: false });
        }
        dropped
    }
}

/// The keys of the periods whose rows were stored under its name.
fn owned_periods<'a>(version: &Version<'a>) -> impl Iterator<Item = u64> + use<'a> {
    version.source.row_keys.iter().filter_map(|&key| keys::period_of_rows(key))
}
