//! Finds the time that each slice of one variable stands for, within one forecast run or one series of analyses.

use std::ops::Range;

use super::boundaries::in_utc;
use super::{Accumulation, Period, Slice, SliceId, Treatment};
use crate::calendars::{Calendar, DAY_MICROS};

/// A gap between two times is compared with so many gaps on either side.
const NEARBY_GAPS: usize = 3;

/// A value, and the time that it stands for.
#[derive(Clone, Debug)]
pub(super) struct Piece {
    /// It is `None` for an amount that cannot be worked out.
    pub slice: Option<SliceId>,
    /// A slice to subtract, and the length of its window.
    pub minus: Option<(SliceId, i64)>,
    /// The `valid_time` of the slice.
    pub valid: i64,
    /// A time in the period that it belongs to.
    pub anchor: i64,
    /// Its window, or from an instant to when the next is due. It is empty if the spacing is not known.
    pub span: Range<i64>,
    /// For an instant, when the one before it was due.
    pub previous: Option<i64>,
}

impl Slice {
    /// A time in the period that the slice belongs to. A window belongs to the period in which it ends.
    pub(super) fn anchor(&self, treatment: Treatment) -> i64 {
        match (self.window, treatment.window) {
            (Some((start, end)), _) => (end - 1).max(start),
            (None, Accumulation::None | Accumulation::Next) => self.valid,
            (None, _) => self.valid - 1,
        }
    }
}

/// The pieces that are the slices themselves, which must be sorted by their valid times.
pub(super) fn as_stored(
    slices: &[(SliceId, Slice)],
    treatment: Treatment,
    is_forecast: bool,
    calendar: Calendar,
) -> Vec<Piece> {
    let mut times: Vec<_> = slices.iter().map(|(_, slice)| slice.valid).collect();
    times.dedup();
    let spacing = Spacing { times: &times, is_forecast, calendar };

    let piece_of = |&(id, slice): &(SliceId, Slice)| {
        let Slice { run, valid, window } = slice;
        let index = times.partition_point(|&time| time < valid);
        let span = match (window, treatment.window) {
            (Some((start, end)), _) => start..end,
            (None, Accumulation::Step) => valid - spacing.before(index)..valid,
            (None, Accumulation::Day) => in_utc(Period::Day, calendar, valid - 1).start..valid,
            (None, Accumulation::Run) => run..valid,
            (None, Accumulation::Next | Accumulation::None) => valid..valid + spacing.after(index),
        };
        let is_instant = window.is_none() && treatment.window == Accumulation::None;
        let previous = is_instant.then(|| valid - spacing.before(index));
        Piece { slice: Some(id), minus: None, valid, anchor: slice.anchor(treatment), span, previous }
    };
    slices.iter().map(piece_of).collect()
}

/// One piece for each end of a window, which covers only the time since the end before.
///
/// `lost_ends` are those of files that were loaded and can no longer be read.
pub(super) fn increments(stored: &[Piece], lost_ends: &[i64]) -> Vec<Piece> {
    let mut by_end: Vec<_> = stored.iter().collect();
    by_end.sort_by_key(|piece| (piece.span.end, std::cmp::Reverse(piece.span.start)));

    let mut increments = Vec::new();
    let mut earlier: &[&Piece] = &[];
    for later in by_end.chunk_by(|a, b| a.span.end == b.span.end) {
        let shortest = later[0];
        let ends = earlier.first().map(|piece| piece.span.end).into_iter().chain(lost_ends.iter().copied());
        let previous_end = ends.filter(|&end| end < shortest.span.end).max();
        increments.push(match previous_end {
            Some(end) => since(end, earlier, later),
            None => later[later.len() - 1].clone(),
        });
        earlier = later;
    }
    increments
}

/// The piece from `end` on. The `earlier` and the `later` windows each end together, and the shortest come first.
fn since(end: i64, earlier: &[&Piece], later: &[&Piece]) -> Piece {
    if let Some(exact) = later.iter().find(|piece| piece.span.start == end) {
        return Piece::clone(exact);
    }
    for piece in later {
        if let Some(part) = earlier.iter().find(|part| part.span == (piece.span.start..end)) {
            let minus = part.slice.map(|slice| (slice, end - part.span.start));
            return Piece { minus, span: end..piece.span.end, ..Piece::clone(piece) };
        }
    }
    match later.iter().rfind(|piece| piece.span.start > end) {
        Some(after_a_gap) => Piece::clone(after_a_gap),
        None => Piece { slice: None, span: end..later[0].span.end, ..later[0].clone() },
    }
}

/// How far apart some sorted times are meant to be. Files do not say so, and some times may be missing.
struct Spacing<'a> {
    times: &'a [i64],
    /// The steps of a forecast may grow longer, but never shorter.
    is_forecast: bool,
    calendar: Calendar,
}

impl Spacing<'_> {
    /// How long before a time the previous one was due. It is 0 if there is only one time.
    fn before(&self, index: usize) -> i64 {
        self.length_near(index.saturating_sub(1), self.times[index] - 1, index > 0)
    }

    /// The same for the next time.
    fn after(&self, index: usize) -> i64 {
        let has_next = index + 1 < self.times.len();
        self.length_near(if has_next { index } else { index.saturating_sub(1) }, self.times[index], has_next)
    }

    /// The length that the gap after the time `gap` should have. If that gap is not the one that is asked about,
    /// it serves as a model for the one around `time`.
    fn length_near(&self, gap: usize, time: i64, is_the_gap: bool) -> i64 {
        let gaps = self.times.len() - 1;
        if gaps == 0 {
            return 0;
        }
        let length_of = |gap: usize| self.times[gap + 1] - self.times[gap];
        let looked_back = if self.is_forecast { usize::from(gap + 1 == gaps) } else { NEARBY_GAPS };
        let nearby = gap.saturating_sub(looked_back)..gaps.min(gap + 1 + NEARBY_GAPS);
        let usual = nearby.map(length_of).min().expect("the gap itself is among them");

        // Months differ in length, and instruments are a little late. A missing time would double the gap.
        let is_regular = 2 * length_of(gap) < 3 * usual;
        if is_regular && is_the_gap {
            return length_of(gap);
        }
        let period = match usual / DAY_MICROS {
            28..=31 => in_utc(Period::Month, self.calendar, time),
            360..=366 => in_utc(Period::Year, self.calendar, time),
            _ => return if is_regular { length_of(gap) } else { usual },
        };
        period.end - period.start
    }
}
