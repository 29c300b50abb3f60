//! Times that are counted from an epoch, or written as text (CF section 4.4).

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef};
use table::ColumnType;

use super::calendar::{Calendar, Date, REFORM_DAY};
use super::dataset::{Attributes, doubles};

const SECOND: i64 = 1_000_000;
const DAY: i64 = 86_400 * SECOND;
/// Counts that lead further from their epoch than this many days are no times.
const FARTHEST_DAY: f64 = 1e11;
/// The number of 31 December 9999.
const LAST_DAY: i64 = 2_932_896;

/// A day of any calendar, with its time of day in microseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Moment {
    calendar: Calendar,
    day: i64,
    micros: i64,
}

impl Moment {
    /// Microseconds since 1970, if the date is a real one that databases can hold.
    pub fn timestamp(self) -> Option<i64> {
        self.as_counted().or_else(|| {
            let date = Some(self.date()).filter(|date| (1..=9999).contains(&date.0))?;
            Some(Calendar::Proleptic.day_number(date)? * DAY + self.micros)
        })
    }

    /// What to compare with a range of dates. A day that only a model has counts as the last of its month,
    /// so that ranges which follow one another leave no day out.
    pub fn nearest_timestamp(self) -> i64 {
        self.as_counted().unwrap_or_else(|| {
            let (year, month, day) = self.date();
            let year = year.clamp(-9999, 99_999);
            let date = (year, month, day.min(Calendar::Proleptic.month_length(year, month)));
            Calendar::Proleptic.day_number(date).unwrap_or_default() * DAY + self.micros
        })
    }

    /// Whether a timestamp says all that the moment does, given that its calendar is a real one.
    pub fn is_plain(self) -> bool {
        self.timestamp().is_some() && (self.calendar == Calendar::Proleptic || self.day >= REFORM_DAY)
    }

    /// The timestamp of a day that is numbered as timestamps count, which saves working out millions of dates.
    fn as_counted(self) -> Option<i64> {
        (self.calendar.is_real() && (REFORM_DAY..=LAST_DAY).contains(&self.day)).then(|| self.day * DAY + self.micros)
    }

    fn date(self) -> Date {
        self.calendar.date(self.day)
    }

    /// Reads `2005-09-21_00:00:00` and the like.
    pub fn parse(text: &str, calendar: Calendar) -> Option<Self> {
        parse_instant(text, calendar).map(|micros| Self::at(micros, calendar))
    }

    fn at(micros: i128, calendar: Calendar) -> Self {
        Self { calendar, day: micros.div_euclid(DAY.into()) as i64, micros: micros.rem_euclid(DAY.into()) as i64 }
    }
}

impl std::fmt::Display for Moment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let ((year, month, day), seconds, fraction) = (self.date(), self.micros / SECOND, self.micros % SECOND);
        write!(f, "{year:04}-{month:02}-{day:02} {:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)?;
        if fraction == 0 { Ok(()) } else { write!(f, ".{fraction:06}") }
    }
}

pub(super) type Moments<'a> = Box<dyn Iterator<Item = Option<Moment>> + 'a>;

/// How the numbers of a variable count time.
#[derive(Clone, Copy, Debug)]
pub(super) struct Clock {
    pub calendar: Calendar,
    unit_nanos: i64,
    /// Microseconds since day 0 of the calendar.
    epoch: i128,
}

impl Clock {
    /// `None` unless the attributes give a known calendar, a unit of fixed length and an epoch.
    pub fn of(attributes: &Attributes) -> Option<Self> {
        let calendar = Calendar::named(attributes.text("calendar"))?;
        let units = attributes.text("units").to_ascii_lowercase();
        let (unit, epoch) = units.split_once(" since ")?;
        let unit_nanos = match (unit.trim(), calendar) {
            ("month" | "months", Calendar::Days360) => 30 * DAY * 1000,
            ("year" | "years", Calendar::Days360) => 360 * DAY * 1000,
            ("year" | "years" | "common_year" | "common_years", Calendar::NoLeap) => 365 * DAY * 1000,
            (unit, _) => nanoseconds_in(unit)?,
        };
        Some(Self { calendar, unit_nanos, epoch: parse_instant(epoch, calendar)? })
    }

    /// The moment for each of `counts`; `None` where it is NULL or absurd.
    pub fn moments(self, counts: &ArrayRef) -> Moments<'static> {
        let unit = i128::from(self.unit_nanos);
        let plausible = move |count: f64| (count * unit as f64 / 1000.0 / DAY as f64).abs() < FARTHEST_DAY;
        let at = move |micros| Moment::at(self.epoch + micros, self.calendar);
        // A double cannot hold every count of nanoseconds.
        if let Some(integers) =
            table::cast(counts, ColumnType::Int64).ok().filter(|_| counts.data_type().is_signed_integer())
        {
            let moment = move |count: i64| {
                plausible(count as f64).then(|| at((i128::from(count) * unit + 500).div_euclid(1000)))
            };
            let integers = integers.as_primitive::<Int64Type>().clone();
            return Box::new(
                (0..integers.len()).map(move |it| moment(integers.is_valid(it).then(|| integers.value(it))?)),
            );
        }
        let moment = move |count: f64| {
            let micros = (count.trunc() as i128 * unit + (count.fract() * unit as f64) as i128 + 500).div_euclid(1000);
            // A third of a day has no exact double, but it means 08:00:00 and not 07:59:59.999999.
            let slack = (count.abs() * f64::EPSILON * unit as f64 / 1000.0).round() as i128;
            let whole_millis = (micros + 500).div_euclid(1000) * 1000;
            at(if (whole_millis - micros).abs() <= slack { whole_millis } else { micros })
        };
        Box::new(doubles(counts).into_iter().map(move |count| plausible(count).then(|| moment(count))))
    }
}

/// The length of a unit of time, as UDUNITS spells them.
pub(super) fn nanoseconds_in(unit: &str) -> Option<i64> {
    let unit = unit.to_ascii_lowercase();
    Some(match unit.as_str() {
        "ns" => 1,
        "us" => 1000,
        "ms" => 1_000_000,
        "s" => 1000 * SECOND,
        word => match word.strip_suffix('s').unwrap_or(word) {
            "nanosecond" => 1,
            "microsecond" | "microsec" => 1000,
            "millisecond" | "millisec" | "msec" => 1_000_000,
            "second" | "sec" => 1000 * SECOND,
            "minute" | "min" => 60_000 * SECOND,
            "hour" | "hr" | "h" => 3_600_000 * SECOND,
            "day" | "d" => 1000 * DAY,
            "week" => 7000 * DAY,
            _ => return None,
        },
    })
}

/// Reads `1992-10-8 15:15:42.5 -6:00` and its shorter forms, as microseconds since day 0 in UTC.
fn parse_instant(text: &str, calendar: Calendar) -> Option<i128> {
    let text = text.trim().to_ascii_lowercase();
    let (date, rest) = text.split_once([' ', 't', '_']).unwrap_or((text.trim_end_matches('z'), ""));
    let (is_negative, date) = date.strip_prefix('-').map_or((false, date), |date| (true, date));
    let (year, month, day) = match *date.split(['-', '/']).collect::<Vec<_>>() {
        [digits] if digits.len() == 8 && digits.is_ascii() => (&digits[..4], &digits[4..6], &digits[6..]),
        [year] if year.len() <= 4 => (year, "1", "1"),
        [year, month] => (year, month, "1"),
        [year, month, day] if day.len() <= 2 => (year, month, day),
        _ => return None,
    };
    let year = i64::from(year.parse::<i32>().ok()?);
    // Historical calendars go from the year −1 to the year 1.
    let year = match (is_negative, matches!(calendar, Calendar::Standard | Calendar::Julian)) {
        (_, true) if year == 0 => return None,
        (true, true) => 1 - year,
        (true, false) => -year,
        (false, _) => year,
    };
    let day_number = calendar.day_number((year, month.parse().ok()?, day.parse().ok()?))?;

    let rest = ["z", "utc", "gmt"].iter().fold(rest.to_owned(), |rest, word| rest.replace(word, ""));
    let rest = rest.trim();
    let (clock, zone) = rest.split_at(rest.find(['+', '-', ' ']).unwrap_or(rest.len()));
    let zone = zone.trim();
    let offset = parse_clock(zone.trim_start_matches(['+', '-']))? * if zone.starts_with('-') { -1 } else { 1 };
    Some(i128::from(day_number) * i128::from(DAY) + i128::from(parse_clock(clock)? - offset))
}

/// Reads `15:15:42.5`, `6`, `0630` or nothing as microseconds.
fn parse_clock(text: &str) -> Option<i64> {
    let is_compact = matches!(text.len(), 4 | 6) && text.bytes().all(|byte| byte.is_ascii_digit());
    let parts: Vec<&str> = match is_compact {
        true => (0..text.len()).step_by(2).map(|at| &text[at..at + 2]).collect(),
        false => text.split_terminator(':').collect(),
    };
    let micros = |(part, seconds): (&&str, i64)| {
        let count = part.parse::<f64>().ok().filter(|count| (0.0..=61.0).contains(count))?;
        Some((count * (seconds * SECOND) as f64).round() as i64)
    };
    parts.iter().zip([3600, 60, 1]).map(micros).sum::<Option<i64>>().filter(|&micros| parts.len() <= 3 && micros <= DAY)
}
