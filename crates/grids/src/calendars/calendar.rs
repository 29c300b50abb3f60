//! The calendars of CF section 4.4.

use serde::{Deserialize, Serialize};

/// A year, a month and a day. Year 0 is the one before year 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Date {
    pub year: i64,
    pub month: u8,
    pub day: u8,
}

impl Date {
    pub const fn new(year: i64, month: u8, day: u8) -> Self {
        Self { year, month, day }
    }
}

/// The day after 4 October 1582 in the standard calendar.
const GREGORIAN_REFORM: Date = Date::new(1582, 10, 15);
/// The day number of that date.
pub(crate) const REFORM_DAY: i64 = -141_427;

/// How days make months and years.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "CF describes them")]
pub enum Calendar {
    /// Julian until the Gregorian reform.
    Standard,
    Proleptic,
    Julian,
    NoLeap,
    AllLeap,
    Days360,
}

impl Calendar {
    /// Letter case and punctuation do not matter.
    pub(crate) fn named(name: &str) -> Option<Self> {
        let letters: String = name.chars().filter(char::is_ascii_alphanumeric).collect();
        let letters = letters.to_ascii_lowercase();
        Some(match letters.strip_suffix("calendar").unwrap_or(&letters) {
            "" | "standard" | "gregorian" | "utc" | "mixed" => Self::Standard,
            "prolepticgregorian" | "proleptic" | "iso8601" => Self::Proleptic,
            "julian" => Self::Julian,
            "noleap" | "noleaps" | "365day" | "365days" | "365d" | "365" => Self::NoLeap,
            "allleap" | "366day" | "366days" | "366d" | "366" => Self::AllLeap,
            "thirtydaymonths" | "uniform30day" | "360day" | "360days" | "360d" | "360" => Self::Days360,
            _ => return None,
        })
    }

    /// Whether its recent dates are the ones in use.
    pub(crate) fn is_real(self) -> bool {
        matches!(self, Self::Standard | Self::Proleptic)
    }

    /// The number of a day, counted so that real calendars agree and 1970-01-01 is 0; `None` if there is no such day.
    pub(crate) fn day_number(self, date: Date) -> Option<i64> {
        let calendar = self.in_force(date >= GREGORIAN_REFORM);
        let earlier_months = 1..date.month.min(12);
        let days_before: i64 = earlier_months.map(|month| i64::from(calendar.month_length(date.year, month))).sum();
        let number = calendar.year_start(date.year) + days_before + i64::from(date.day) - 1;

        // A day that the calendar lacks comes back as another.
        (self.date(number) == date).then_some(number)
    }

    /// The inverse of [`day_number`](Self::day_number).
    pub(crate) fn date(self, number: i64) -> Date {
        let calendar = self.in_force(number >= REFORM_DAY);
        let mean_year = (calendar.year_start(400) - calendar.year_start(0)) as f64 / 400.0;
        let guess = ((number - calendar.year_start(0)) as f64 / mean_year).floor() as i64;
        let year = (guess - 1..=guess + 1).rfind(|&year| calendar.year_start(year) <= number).unwrap_or(guess);

        let mut month = 1;
        let mut days_left = number - calendar.year_start(year);
        while month < 12 && days_left >= calendar.month_length(year, month).into() {
            days_left -= i64::from(calendar.month_length(year, month));
            month += 1;
        }
        Date::new(year, month, days_left as u8 + 1)
    }

    /// The date, or the last of its month if that has no such day.
    pub(crate) fn clamp_to_month(self, date: Date) -> Date {
        Date { day: date.day.min(self.month_length(date.year, date.month)), ..date }
    }

    pub(crate) fn month_length(self, year: i64, month: u8) -> u8 {
        match month {
            _ if self == Self::Days360 => 30,
            // The other months have 337 days together.
            2 => (self.year_start(year + 1) - self.year_start(year) - 337) as u8,
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        }
    }

    /// The calendar that the standard one follows on either side of the reform.
    fn in_force(self, after_reform: bool) -> Self {
        match self {
            Self::Standard if after_reform => Self::Proleptic,
            Self::Standard => Self::Julian,
            other => other,
        }
    }

    /// The day number of 1 January. The constants make that of 1970-01-01 zero.
    fn year_start(self, year: i64) -> i64 {
        let multiples_before = |of: i64| (year + of - 1).div_euclid(of);
        match self {
            Self::Standard | Self::Proleptic => {
                365 * year + multiples_before(4) - multiples_before(100) + multiples_before(400) - 719_528
            }
            Self::Julian => 365 * year + multiples_before(4) - 719_530,
            Self::NoLeap => 365 * (year - 1970),
            Self::AllLeap => 366 * (year - 1970),
            Self::Days360 => 360 * (year - 1970),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Calendar::*;
    use super::Date;

    #[test]
    fn the_proleptic_calendar_agrees_with_jiff() {
        let epoch = jiff::civil::date(1970, 1, 1);
        for number in (-900_000..900_000).step_by(53) {
            let date = epoch + jiff::Span::new().days(number);
            let date = Date::new(date.year().into(), date.month() as u8, date.day() as u8);
            assert_eq!(Proleptic.date(number), date);
            assert_eq!(Proleptic.day_number(date), Some(number));
        }
    }

    #[test]
    fn the_standard_calendar_skips_ten_days() {
        assert_eq!(Standard.date(Standard.day_number(Date::new(1582, 10, 4)).unwrap() + 1), Date::new(1582, 10, 15));
        assert_eq!(Standard.day_number(Date::new(1582, 10, 10)), None);
    }

    #[test]
    fn calendars_are_known_in_every_spelling() {
        let named = ["THIRTY_DAY_MONTHS", "360-day", "365_days", "NO_LEAP", "Proleptic Gregorian", "no_calendar"];
        let expected = [Some(Days360), Some(Days360), Some(NoLeap), Some(NoLeap), Some(Proleptic), None];
        assert_eq!(named.map(super::Calendar::named), expected);
    }

    #[test]
    fn each_calendar_has_its_own_days() {
        let has = |date| [Standard, Julian, NoLeap, AllLeap, Days360].map(|it| it.day_number(date).is_some());
        assert_eq!(has(Date::new(1900, 2, 29)), [false, true, false, true, true]);
        assert_eq!(has(Date::new(2000, 2, 30)), [false, false, false, false, true]);
        assert_eq!(has(Date::new(2001, 1, 31)), [true, true, true, true, false]);
        assert_eq!(has(Date::new(2001, 13, 1)), [false; 5]);
    }
}
