//! Where periods begin and end: in UTC in any calendar, or in a time zone.

use std::cell::Cell;
use std::ops::Range;

use jiff::civil;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

use super::{Period, Periods};
use crate::calendars::{Calendar, DAY_MICROS, Date};

const HOUR_MICROS: i64 = DAY_MICROS / 24;

pub(super) struct Boundaries {
    period: Option<Period>,
    zone: Option<TimeZone>,
    pub calendar: Calendar,
    /// The period that was found last, which the next time is probably in too.
    last: Cell<(i64, i64)>,
}

impl Boundaries {
    pub fn new(periods: &Periods, calendar: Calendar) -> Self {
        Self { period: periods.resample, zone: periods.zone(), calendar, last: Cell::default() }
    }

    /// The period that has this time. If nothing is resampled, each time is a period of its own.
    pub fn around(&self, time: i64) -> Range<i64> {
        let Some(period) = self.period else { return time..time + 1 };
        let (start, end) = self.last.get();
        if (start..end).contains(&time) {
            return start..end;
        }
        let local = self.zone.as_ref().and_then(|zone| in_zone(period, zone, time));
        let found = local.unwrap_or_else(|| in_utc(period, self.calendar, time));
        self.last.set((found.start, found.end));
        found
    }

    /// The local date of a time, as days since 1970. It is `None` for a day that only a model's calendar has.
    pub fn date_of(&self, time: i64) -> Option<i32> {
        let offset = self.zone.as_ref().zip(Timestamp::from_microsecond(time).ok());
        let offset = offset.map_or(0, |(zone, time)| offset_micros(zone, time));
        let date = self.calendar.date((time + offset).div_euclid(DAY_MICROS));
        Calendar::Proleptic.day_number(date).filter(|_| (1..=9999).contains(&date.year)).map(|days| days as i32)
    }
}

pub(super) fn in_utc(period: Period, calendar: Calendar, time: i64) -> Range<i64> {
    let of_length = |length: i64| time - time.rem_euclid(length)..time - time.rem_euclid(length) + length;
    let Date { year, month, .. } = calendar.date(time.div_euclid(DAY_MICROS));
    let first_of =
        |year, month| DAY_MICROS * calendar.day_number(Date::new(year, month, 1)).expect("months have a 1st");
    match period {
        Period::Hour => of_length(HOUR_MICROS),
        Period::Day => of_length(DAY_MICROS),
        Period::Month => first_of(year, month)..first_of(year + i64::from(month / 12), month % 12 + 1),
        Period::Year => first_of(year, 1)..first_of(year + 1, 1),
    }
}

/// `None` for times beyond the year 9999.
fn in_zone(period: Period, zone: &TimeZone, time: i64) -> Option<Range<i64>> {
    let timestamp = Timestamp::from_microsecond(time).ok()?;
    let date = zone.to_datetime(timestamp).date();
    let (first, length) = match period {
        Period::Hour => {
            let start = time - (time + offset_micros(zone, timestamp)).rem_euclid(HOUR_MICROS);
            return Some(start..start + HOUR_MICROS);
        }
        Period::Day => (date, 1.day()),
        Period::Month => (date.first_of_month(), 1.month()),
        Period::Year => (date.first_of_year(), 1.year()),
    };
    let start_of = |date: civil::Date| Some(zone.to_timestamp(date.into()).ok()?.as_microsecond());
    Some(start_of(first)?..start_of(first.checked_add(length).ok()?)?)
}

fn offset_micros(zone: &TimeZone, time: Timestamp) -> i64 {
    i64::from(zone.to_offset(time).seconds()) * 1_000_000
}
