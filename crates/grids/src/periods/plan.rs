//! Works out from the headers of files which slices make each variable in each period.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use store::Digest;

use super::boundaries::{Boundaries, in_utc};
use super::pieces::{self, Piece};
use super::{Aggregation, Cube, Period, Periods, Slice, Treatment, keys};
use crate::calendars::{Calendar, DAY_MICROS};

/// Tells one slice from those of all inputs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SliceId {
    /// The number that the caller of [`plan`] has given its file.
    pub input: usize,
    /// The index of its cube in that.
    pub cube: usize,
    /// The index of its variable in that.
    pub variable: usize,
    /// Its index among the slices of that.
    pub index: usize,
}

/// One period of one series, and of one run if it is forecast.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PeriodId {
    /// See [`Cube::series`].
    pub series: Digest,
    /// The start of the run, or else that of the period.
    pub time: i64,
    /// The start of the period. If nothing is resampled, it is the valid time.
    pub start: i64,
}

/// How to make the rows of one period.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PeriodRows {
    /// Those of the variables that have a value.
    pub recipes: Vec<Recipe>,
    /// Some slice in the period, whose cube can say where the rows are.
    pub any_slice: SliceId,
    /// The variables that are NULL because their input covers only a part of the period.
    #[serde(skip)]
    pub incomplete: Vec<Arc<str>>,
    /// One of those that has a window across the start of the period, with its input.
    #[serde(skip)]
    pub straddling: Option<(Arc<str>, usize)>,
    /// A variable that two inputs have at the same time, with the input that is ignored and the one that is used.
    #[serde(skip)]
    pub duplicate: Option<(Arc<str>, usize, usize)>,
}

/// How to make one variable in one period.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    /// The key of its column.
    pub key: Arc<str>,
    pub(super) treatment: Treatment,
    pub(super) terms: Vec<Term>,
    /// The time that its windows cover, if it has windows of a known length.
    pub seconds: Option<f64>,
    /// Whether its input covers only a part of the period.
    pub is_partial: bool,
}

/// Some consecutive slices that count alike.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Term {
    pub first: SliceId,
    pub count: usize,
    /// The time that each stands for.
    pub length: i64,
    /// A slice to subtract from the only one, and the length of its window.
    pub minus: Option<(SliceId, i64)>,
}

/// What is known beside the inputs themselves.
pub struct Context<'a> {
    /// What is asked for.
    pub periods: &'a Periods,
    /// The [keys](keys::is_forecast) of the variables that are forecast.
    pub forecasts: &'a BTreeSet<u64>,
    /// By the [key of a chain](keys::is_chain), the last valid times of its files that can no longer be read.
    pub lost_ends: &'a HashMap<u64, Vec<i64>>,
}

impl SliceId {
    pub(super) fn plus(self, slices: usize) -> Self {
        Self { index: self.index + slices, ..self }
    }
}

impl PeriodRows {
    /// The least number among the inputs that it reads.
    pub fn first_input(&self) -> usize {
        let read = self.recipes.iter().flat_map(Recipe::slices).map(|(first, _)| first.input);
        read.min().unwrap_or(self.any_slice.input)
    }
}

impl Recipe {
    /// The first slice and the number of slices of each run that it reads.
    pub fn slices(&self) -> impl Iterator<Item = (SliceId, usize)> {
        self.terms
            .iter()
            .flat_map(|term| term.minus.map(|(id, _)| (id, 1)).into_iter().chain([(term.first, term.count)]))
    }

    /// Whether `--statistics` applies to it.
    pub fn has_statistics(&self) -> bool {
        self.treatment.is_linear()
    }
}

/// The periods of all `inputs`, each of which is a number and some cubes. Of two slices at one time, the later input's counts.
pub fn plan(inputs: &[(usize, &[Cube])], context: &Context) -> BTreeMap<PeriodId, PeriodRows> {
    let mut by_series = BTreeMap::<_, Vec<_>>::new();
    for &(input, cubes) in inputs {
        for (index, cube) in cubes.iter().enumerate() {
            by_series
                .entry(cube.series)
                .or_default()
                .push((SliceId { input, cube: index, ..SliceId::default() }, cube));
        }
    }
    by_series.into_par_iter().flat_map_iter(|(_, cubes)| plan_series(&cubes, context)).collect()
}

fn plan_series(cubes: &[(SliceId, &Cube)], context: &Context) -> BTreeMap<PeriodId, PeriodRows> {
    let mut by_key = BTreeMap::<_, Vec<_>>::new();
    for (id, cube) in cubes {
        for (index, variable) in cube.variables.iter().enumerate() {
            by_key.entry(&variable.key).or_default().push((SliceId { variable: index, ..*id }, variable));
        }
    }

    let Cube { series, calendar, .. } = *cubes[0].1;
    let boundaries = Boundaries::new(context.periods, calendar);
    let mut planned = BTreeMap::new();
    for (key, variables) in by_key {
        let is_forecast = context.forecasts.contains(&keys::of_forecast(series, key));
        let mut by_run = BTreeMap::<_, Vec<_>>::new();
        for (id, variable) in &variables {
            for (index, slice) in variable.slices.iter().enumerate() {
                by_run.entry(is_forecast.then_some(slice.run)).or_default().push((id.plus(index), *slice));
            }
        }
        // The first step of a forecast may have a variable as an instant that later steps have as a statistic.
        let treatments = variables.iter().map(|(_, variable)| variable.treatment);
        let treatment = treatments.max_by_key(|it| it.aggregation != Aggregation::Mean).expect("there is one");
        for (run, slices) in by_run {
            Chain { series, key, treatment, run, boundaries: &boundaries, context }.plan(slices, &mut planned);
        }
    }
    planned
}

/// One variable of one series, in one run or in a series of analyses.
struct Chain<'a> {
    series: Digest,
    key: &'a Arc<str>,
    treatment: Treatment,
    run: Option<i64>,
    boundaries: &'a Boundaries,
    context: &'a Context<'a>,
}

impl Chain<'_> {
    fn plan(&self, mut slices: Vec<(SliceId, Slice)>, planned: &mut BTreeMap<PeriodId, PeriodRows>) {
        slices.sort_by_key(|(_, slice)| (slice.valid, slice.window));
        slices.dedup_by(|(later, slice), (kept, other)| {
            let is_duplicate = (slice.valid, slice.window) == (other.valid, other.window);
            if is_duplicate {
                let rows = self.rows_of(planned, slice.anchor(self.treatment), slice.valid, *kept);
                rows.duplicate = Some((self.key.clone(), kept.input, later.input));
                *kept = *later;
            }
            is_duplicate
        });

        let mut stored = pieces::as_stored(&slices, self.treatment, self.run.is_some(), self.boundaries.calendar);
        let has_windows = stored.iter().any(|piece| piece.previous.is_none());
        if has_windows && self.context.periods.resample.is_some() && stored.len() > 1 {
            // What a forecast has accumulated at its start belongs to no period.
            stored.retain(|piece| piece.previous.is_none() && !piece.span.is_empty());
        }
        stored.sort_by_key(|piece| piece.anchor);

        let lost_ends = self.context.lost_ends.get(&keys::of_chain(self.series, self.key, self.run));
        let increments = (has_windows && self.treatment.is_linear())
            .then(|| pieces::increments(&stored, lost_ends.map_or(&[], Vec::as_slice)));
        let pieces = increments.as_ref().unwrap_or(&stored);

        let period_of = |piece: &Piece| self.period_of(piece.anchor, piece.valid);
        for in_period in pieces.chunk_by(|a, b| period_of(a) == period_of(b)) {
            let period = period_of(&in_period[0]);
            let first = stored.partition_point(|piece| piece.anchor < in_period[0].anchor);
            let any_slice = stored[first].slice.expect("it is a stored one");
            let rows = self.rows_of(planned, in_period[0].anchor, in_period[0].valid, any_slice);
            if self.context.periods.resample.is_none() {
                self.add(rows, Some(&in_period[..1]).filter(|only| only[0].slice.is_some()));
                continue;
            }
            let last = stored.partition_point(|piece| piece.anchor < period.end);
            let straddles = straddles(pieces, &in_period[0], &period);
            self.add_period(rows, &period, in_period, &stored[first..last], straddles);
        }
    }

    fn period_of(&self, anchor: i64, valid: i64) -> Range<i64> {
        self.boundaries.around(if self.context.periods.resample.is_some() { anchor } else { valid })
    }

    fn rows_of<'p>(
        &self,
        planned: &'p mut BTreeMap<PeriodId, PeriodRows>,
        anchor: i64,
        valid: i64,
        any_slice: SliceId,
    ) -> &'p mut PeriodRows {
        let start = self.period_of(anchor, valid).start;
        let id = PeriodId { series: self.series, time: self.run.unwrap_or(start), start };
        planned.entry(id).or_insert_with(|| PeriodRows { any_slice, ..PeriodRows::default() })
    }

    fn add_period(
        &self,
        rows: &mut PeriodRows,
        period: &Range<i64>,
        pieces: &[Piece],
        stored: &[Piece],
        straddles: bool,
    ) {
        let is_inside = |piece: &&Piece| piece.slice.is_some() && piece.span.start >= period.start;
        let inside: Vec<_> = pieces.iter().filter(is_inside).cloned().collect();
        if covers(&inside, period) {
            return self.add(rows, Some(&inside));
        }
        if let Some(tiling) = tiling(stored, period) {
            return self.add(rows, Some(&tiling));
        }

        if straddles {
            rows.straddling = pieces[0].slice.map(|slice| (self.key.clone(), slice.input));
        }
        let is_usable = self.context.periods.allow_partial && !straddles && !inside.is_empty();
        self.add(rows, is_usable.then_some(&inside));
        if let Some(recipe) = rows.recipes.last_mut().filter(|_| is_usable) {
            recipe.is_partial = true;
        }
    }

    fn add(&self, rows: &mut PeriodRows, pieces: Option<&[Piece]>) {
        let Some(pieces) = pieces else { return rows.incomplete.push(self.key.clone()) };
        let mut terms = Vec::<Term>::new();
        for piece in pieces {
            let first = piece.slice.expect("only known pieces are used");
            let term = Term { first, count: 1, length: weight_of(piece, self.boundaries.calendar), minus: piece.minus };
            match terms.last_mut() {
                Some(last) if last.is_continued_by(&term) => last.count += 1,
                _ => terms.push(term),
            }
        }
        let micros: i64 = pieces.iter().map(|piece| length(&piece.span)).sum();
        let seconds = pieces[0].previous.is_none().then_some(micros as f64 / 1e6);
        rows.recipes.push(Recipe {
            key: self.key.clone(),
            treatment: self.treatment,
            terms,
            seconds,
            is_partial: false,
        });
    }
}

impl Term {
    fn is_continued_by(&self, next: &Self) -> bool {
        self.minus.is_none()
            && next.minus.is_none()
            && self.length == next.length
            && self.first.plus(self.count) == next.first
    }
}

fn length(span: &Range<i64>) -> i64 {
    span.end - span.start
}

/// A monthly value weighs as much as its month is long, whichever day it is stamped with.
fn weight_of(piece: &Piece, calendar: Calendar) -> i64 {
    if piece.previous.is_some() && (28..=31).contains(&(length(&piece.span) / DAY_MICROS)) {
        return length(&in_utc(Period::Month, calendar, piece.valid));
    }
    length(&piece.span).max(1)
}

/// Whether the `first` of a period's pieces reaches across its start, and not merely because earlier steps are missing.
fn straddles(all: &[Piece], first: &Piece, period: &Range<i64>) -> bool {
    let index = all.partition_point(|piece| piece.anchor < first.anchor);
    let neighbour = all.get(index + 1).or_else(|| all.get(index.checked_sub(1)?));
    let is_usual = neighbour.is_some_and(|neighbour| 2 * length(&first.span) < 3 * length(&neighbour.span));
    first.span.start < period.start && first.slice.is_some() && is_usual
}

/// Whether the pieces, which lie in `period`, leave none of it out.
fn covers(pieces: &[Piece], period: &Range<i64>) -> bool {
    let Some(first) = pieces.first() else { return false };
    let mut reached = period.start;
    if let Some(previous) = first.previous {
        // Instants that are much further apart than the period is long say too little of it.
        if previous >= period.start || 2 * length(&first.span) >= 3 * length(period) {
            return false;
        }
        reached = first.span.start;
    }

    let mut spans: Vec<_> = pieces.iter().map(|piece| &piece.span).collect();
    spans.sort_by_key(|span| span.start);
    for span in spans {
        if span.start <= reached {
            reached = reached.max(span.end);
        }
    }
    reached >= period.end
}

/// Stored windows that fill the period exactly, as one of the 24-hour totals that a radar gives each hour does.
fn tiling(stored: &[Piece], period: &Range<i64>) -> Option<Vec<Piece>> {
    let mut tiling = Vec::new();
    let mut reached = period.start;
    while reached < period.end {
        let is_next =
            |piece: &&Piece| piece.previous.is_none() && piece.span.start == reached && !piece.span.is_empty();
        let longest = stored.iter().filter(is_next).max_by_key(|piece| piece.span.end)?;
        reached = longest.span.end;
        tiling.push(longest.clone());
    }
    (reached == period.end).then_some(tiling)
}
