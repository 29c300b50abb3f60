//! Decodes the values of a time variable by its units and its calendar (CF section 4.4).

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef};
use table::ColumnType;

use super::attributes::Attributes;
use super::variable::Variable;
use crate::arrays::to_doubles;
use crate::calendars::{Calendar, Date};
use crate::calendars::{CfDatetime, DAY_MICROS, SECOND_MICROS, parse_micros};

const SECOND_NANOS: i64 = 1000 * SECOND_MICROS;
const DAY_NANOS: i64 = 1000 * DAY_MICROS;
/// Counts that lead further from their epoch than this many days are no times.
const FARTHEST_DAY: f64 = 1e11;

/// One time for each value, or `None` where the value is NULL or cannot be read.
type Datetimes<'a> = Box<dyn Iterator<Item = Option<CfDatetime>> + 'a>;

/// The calendar that the attributes of a time name. GFDL's models use `calendar_type`.
pub(super) fn calendar_of(attributes: &Attributes) -> Option<Calendar> {
    Calendar::named(attributes.first_text(&["calendar", "calendar_type"]).unwrap_or_default())
}

/// The times that the `values` of a variable with these `attributes` stand for.
pub(super) fn decode_times<'a>(attributes: &Attributes, values: &'a ArrayRef) -> Datetimes<'a> {
    if let Some(texts) = values.as_string_opt::<i32>() {
        let calendar = calendar_of(attributes);
        return Box::new(texts.iter().map(move |text| CfDatetime::parse(text?, calendar?)));
    }
    match TimeUnits::of(attributes) {
        Some(units) => units.decode(values),
        None => Box::new(std::iter::repeat_n(None, values.len())),
    }
}

/// The [`nearest_timestamp`](CfDatetime::nearest_timestamp) of each of the `values` of a time variable.
pub(crate) fn nearest_timestamps(variable: &Variable, values: &ArrayRef) -> impl Iterator<Item = Option<i64>> {
    decode_times(&variable.attributes, values).map(|time| time.map(CfDatetime::nearest_timestamp))
}

/// Whether the variable is text, or has units and a calendar by which its numbers can be read as times.
pub(crate) fn is_decodable_time(variable: &Variable) -> bool {
    variable.kind == ColumnType::Text || TimeUnits::of(&variable.attributes).is_some()
}

/// The length of a unit of time, as UDUNITS spells them.
pub(crate) fn nanoseconds_in(unit: &str) -> Option<i64> {
    let unit = unit.to_ascii_lowercase();
    Some(match unit.as_str() {
        "ns" => 1,
        "us" => 1000,
        "ms" => 1_000_000,
        "s" => SECOND_NANOS,
        word => match word.strip_suffix('s').unwrap_or(word) {
            "nanosecond" => 1,
            "microsecond" | "microsec" => 1000,
            "millisecond" | "millisec" | "msec" => 1_000_000,
            "second" | "sec" => SECOND_NANOS,
            "minute" | "min" => 60 * SECOND_NANOS,
            "hour" | "hr" | "h" => 3600 * SECOND_NANOS,
            "day" | "d" => DAY_NANOS,
            "week" => 7 * DAY_NANOS,
            _ => return None,
        },
    })
}

/// How the numbers of a variable count time.
#[derive(Clone, Copy, Debug)]
pub(super) struct TimeUnits {
    pub calendar: Calendar,
    encoding: Encoding,
}

#[derive(Clone, Copy, Debug)]
enum Encoding {
    /// Units of a fixed length since an epoch, which is in microseconds since day 0 of the calendar.
    Fixed { unit_nanos: i64, epoch: i128 },
    /// Units of so many calendar months since an epoch. Only a whole number of months names a date.
    Months { unit_months: i64, epoch: CfDatetime },
    /// The digits are the year and then this many pairs: month, day, hour, minute and second.
    /// A fraction is one of the last unit.
    Digits { pairs: u32 },
}

impl TimeUnits {
    /// `None` unless the attributes give a known calendar and units of time.
    pub fn of(attributes: &Attributes) -> Option<Self> {
        let units = attributes.text("units").to_ascii_lowercase();
        let calendar = calendar_of(attributes)?;
        let encoding = match units.split_once(" since ") {
            Some((unit, epoch)) => Encoding::since(unit.trim(), parse_micros(epoch, calendar)?, calendar)?,
            None => Encoding::in_digits(&units)?,
        };
        Some(Self { calendar, encoding })
    }

    /// Whether every number is a time, as it is when the unit has a fixed length.
    pub fn is_continuous(self) -> bool {
        matches!(self.encoding, Encoding::Fixed { .. })
    }

    fn decode(self, counts: &ArrayRef) -> Datetimes<'static> {
        let numbers = || to_doubles(counts).into_iter();
        match self.encoding {
            Encoding::Fixed { unit_nanos, epoch } => decode_fixed(counts, unit_nanos, epoch, self.calendar),
            Encoding::Months { unit_months, epoch } => {
                Box::new(numbers().map(move |count| decode_months(count * unit_months as f64, epoch)))
            }
            Encoding::Digits { pairs } => {
                Box::new(numbers().map(move |number| decode_digits(number, pairs, self.calendar)))
            }
        }
    }
}

impl Encoding {
    fn since(unit: &str, epoch: i128, calendar: Calendar) -> Option<Self> {
        let days = |count: i64| Self::Fixed { unit_nanos: count * DAY_NANOS, epoch };
        let months = |unit_months| Self::Months { unit_months, epoch: CfDatetime::from_micros(epoch, calendar) };

        let singular = unit.strip_suffix('s').unwrap_or(unit);
        let bare_unit = singular.trim_start_matches("calendar").trim_start_matches([' ', '_']);
        Some(match (bare_unit, calendar) {
            ("month", Calendar::Days360) => days(30),
            ("year", Calendar::Days360) => days(360),
            ("year" | "common_year", Calendar::NoLeap) => days(365),
            ("month" | "mon", _) => months(1),
            ("year" | "yr", _) => months(12),
            _ => Self::Fixed { unit_nanos: nanoseconds_in(unit)?, epoch },
        })
    }

    /// Reads the absolute time axis of CDO and ICON, `day as %Y%m%d.%f`, and layouts such as `YYYYMMDD`.
    fn in_digits(units: &str) -> Option<Self> {
        let layout = units.split_once(" as ").map_or(units, |(_, layout)| layout);
        let pairs = match layout.split('.').next()?.trim() {
            "%y" => 0,
            "%y%m" | "yyyymm" => 1,
            "%y%m%d" | "yyyymmdd" => 2,
            "%y%m%d%h" | "yyyymmddhh" => 3,
            "%y%m%d%h%m" | "yyyymmddhhmm" => 4,
            "%y%m%d%h%m%s" | "yyyymmddhhmmss" => 5,
            _ => return None,
        };
        Some(Self::Digits { pairs })
    }
}

fn decode_fixed(counts: &ArrayRef, unit_nanos: i64, epoch: i128, calendar: Calendar) -> Datetimes<'static> {
    let unit_nanos = i128::from(unit_nanos);
    let is_plausible = move |count: f64| (count * unit_nanos as f64 / 1000.0 / DAY_MICROS as f64).abs() < FARTHEST_DAY;
    let after_epoch = move |micros| CfDatetime::from_micros(epoch + micros, calendar);

    // Integers stay integers, because a double cannot hold every count of nanoseconds.
    if counts.data_type().is_signed_integer()
        && let Ok(integers) = table::cast(counts, ColumnType::Int64)
    {
        let integers = integers.as_primitive::<Int64Type>().clone();
        return Box::new((0..integers.len()).map(move |index| {
            let count = integers.value(index);
            let is_time = integers.is_valid(index) && is_plausible(count as f64);
            is_time.then(|| after_epoch(in_thousands(i128::from(count) * unit_nanos)))
        }));
    }

    let decode = move |count: f64| is_plausible(count).then(|| after_epoch(micros_in(count, unit_nanos)));
    Box::new(to_doubles(counts).into_iter().map(decode))
}

/// The microseconds in so many units.
fn micros_in(count: f64, unit_nanos: i128) -> i128 {
    let nanos = count.trunc() as i128 * unit_nanos + (count.fract() * unit_nanos as f64) as i128;
    let micros = in_thousands(nanos);

    // A third of a day has no exact double, but it means 08:00:00 and not 07:59:59.999999.
    let rounding_error = (count.abs() * f64::EPSILON * unit_nanos as f64 / 1000.0).round() as i128;
    let nearest_millisecond = in_thousands(micros) * 1000;
    if (nearest_millisecond - micros).abs() <= rounding_error { nearest_millisecond } else { micros }
}

/// Divides by 1000 and rounds, with halves going up.
fn in_thousands(count: i128) -> i128 {
    (count + 500).div_euclid(1000)
}

fn decode_months(months: f64, epoch: CfDatetime) -> Option<CfDatetime> {
    let is_whole = (months - months.round()).abs() < 1e-6;
    let is_plausible = months.abs() < FARTHEST_DAY / 31.0;
    if is_whole && is_plausible { epoch.months_later(months.round() as i64) } else { None }
}

/// Reads a number such as `20200131.25`, whose digits are a year and so many `pairs`, to the nearest second.
fn decode_digits(number: f64, pairs: u32, calendar: Calendar) -> Option<CfDatetime> {
    if !(0.0..1e15).contains(&number) {
        return None;
    }
    let digits = number as i64;
    let nth_pair = |nth: u32| pairs.checked_sub(nth).map(|later_pairs| digits / 100i64.pow(later_pairs) % 100);

    let year = i32::try_from(digits / 100i64.pow(pairs)).ok()?.into();
    let month = nth_pair(1).unwrap_or(1) as u8;
    let day_number = calendar.day_number(Date::new(year, month, nth_pair(2).unwrap_or(1) as u8))?;
    let [hour, minute, second] = [3, 4, 5].map(|nth| nth_pair(nth).unwrap_or(0));
    if hour > 24 || minute > 59 || second > 60 {
        return None;
    }

    let last_unit_seconds = match pairs {
        0 => (calendar.day_number(Date::new(year + 1, 1, 1))? - day_number) * 86_400,
        1 => i64::from(calendar.month_length(year, month)) * 86_400,
        2 => 86_400,
        3 => 3600,
        4 => 60,
        _ => 1,
    };
    let seconds = 3600 * hour + 60 * minute + second + (number.fract() * last_unit_seconds as f64).round() as i64;
    let micros = i128::from(day_number) * i128::from(DAY_MICROS) + i128::from(seconds * SECOND_MICROS);
    Some(CfDatetime::from_micros(micros, calendar))
}

#[cfg(test)]
mod tests {
    use arrow_array::types::Float64Type;

    use super::*;
    use crate::cf::fixtures::{array, text_attributes};

    fn read_first(units: &str, calendar: &str, counts: &ArrayRef) -> Option<String> {
        let attributes = text_attributes(&[("units", units), ("calendar", calendar)]);
        decode_times(&attributes, counts).next()?.map(|time| time.to_string())
    }

    fn read(units: &str, calendar: &str, count: f64) -> Option<String> {
        read_first(units, calendar, &array::<Float64Type>(&[count]))
    }

    /// The times are those of `cftime.num2date`, version 1.6.7.
    #[test]
    fn each_calendar_agrees_with_cftime() {
        for (calendar, times) in [
            ("standard", ["1576-03-08 00:00:00", "1900-03-01 06:00:00", "2000-03-01 00:00:00"]),
            ("proleptic_gregorian", ["1576-03-18 00:00:00", "1900-03-01 06:00:00", "2000-03-01 00:00:00"]),
            ("julian", ["1576-03-20 00:00:00", "1900-02-29 06:00:00", "2000-02-29 00:00:00"]),
            ("noleap", ["1576-01-11 00:00:00", "1900-03-13 06:00:00", "2000-04-07 00:00:00"]),
            ("all_leap", ["1576-10-11 00:00:00", "1900-01-22 06:00:00", "1999-11-08 00:00:00"]),
            ("360_day", ["1572-03-21 00:00:00", "1900-11-22 06:00:00", "2002-05-07 00:00:00"]),
        ] {
            let counts = [-100_000.0, 18_321.25, 54_846.0];
            assert_eq!(
                counts.map(|count| read("days since 1850-01-01", calendar, count).unwrap()),
                times,
                "{calendar}"
            );
        }
    }

    /// The times are those of `cftime.num2date`, version 1.6.7.
    #[test]
    fn units_and_epochs_agree_with_cftime() {
        for (units, count, time) in [
            ("microseconds since 2020-02-28 23:59:59", 1_000_001.0, "2020-02-29 00:00:00.000001"),
            ("milliseconds since 2000-01-01 12:00", -1500.0, "2000-01-01 11:59:58.500000"),
            ("seconds since 1970-01-01T00:00:00Z", 1e9, "2001-09-09 01:46:40"),
            ("minutes since 2016-12-31 23:00 +02:00", 90.0, "2016-12-31 22:30:00"),
            ("hours since 1900-01-01 00:00:00.0", 1_051_902.0, "2020-01-01 06:00:00"),
            ("hrs since 2001-1-1", 36.5, "2001-01-02 12:30:00"),
            ("d since 1582-10-04", 1.0, "1582-10-15 00:00:00"),
            ("days since 1858-11-17", 59_000.75, "2020-05-31 18:00:00"),
            ("days since -4713-01-01 12:00", 2_451_545.0, "2000-01-01 12:00:00"),
        ] {
            assert_eq!(read(units, "standard", count).as_deref(), Some(time), "{units}");
        }
    }

    /// NumPy reads the count as 2020-09-13T12:26:40.123456499. The nearest double would round up.
    #[test]
    fn a_count_of_nanoseconds_stays_exact() {
        let counts = array::<Int64Type>(&[1_600_000_000_123_456_499]);
        assert_eq!(read_first("nanoseconds since 1970-01-01", "", &counts).unwrap(), "2020-09-13 12:26:40.123456");
    }

    #[test]
    fn what_is_no_time_gives_none() {
        assert_eq!(read("days since 2000-01-01", "", f64::NAN), None);
        assert_eq!(read("days since 2000-01-01", "", 9.97e36), None);
        assert_eq!(read("days since 2000-01-01", "martian", 1.0), None);
        assert_eq!(read("days since 2001-02-29", "", 1.0), None);
        assert_eq!(read("metres since 2000-01-01", "", 1.0), None);
        assert_eq!(read("days", "", 1.0), None);
    }

    #[test]
    fn counts_since_an_epoch() {
        for (units, calendar, count, time) in [
            ("days since 2000-01-01", "", 1.0 / 3.0, "2000-01-01 08:00:00"),
            ("hours since 1992-10-8 15:15:42.5 -6:00", "", 1.0, "1992-10-08 22:15:42.500000"),
            ("hours since 1-1-1 00:00:0.0", "standard", 17_522_904.0, "2000-01-01 00:00:00"),
            ("minutes since 1995 03 18 09:45 UTC", "", 7.0, "1995-03-18 09:52:00"),
            ("days since 2000-01-01", "360_day", 59.0, "2000-02-30 00:00:00"),
            ("days since 2000-01-01", "noleap", 59.0, "2000-03-01 00:00:00"),
            ("months since 1960-01-01", "360", 0.5, "1960-01-16 00:00:00"),
        ] {
            assert_eq!(read(units, calendar, count).as_deref(), Some(time), "{units}");
        }
    }

    #[test]
    fn only_whole_months_name_a_date() {
        assert_eq!(read("months since 1970-01-15", "", 559.0).unwrap(), "2016-08-15 00:00:00");
        assert_eq!(read("months since 2020-01-31 06:00", "", 1.0).unwrap(), "2020-02-29 06:00:00");
        assert_eq!(read("years since 2000-07-01", "", -3.0).unwrap(), "1997-07-01 00:00:00");
        assert_eq!(read("months since 1960-01-01", "", 0.5), None);
    }

    #[test]
    fn dates_that_are_written_as_numbers() {
        assert_eq!(read("day as %Y%m%d.%f", "", 20_200_131.0 + 1.0 / 24.0).unwrap(), "2020-01-31 01:00:00");
        assert_eq!(read("month as %Y%m.%f", "", 202_002.0).unwrap(), "2020-02-01 00:00:00");
        assert_eq!(read("yyyymmddhh.hh_frac", "", 2_020_013_118.5).unwrap(), "2020-01-31 18:30:00");
        assert_eq!(read("YYYYMMDD", "360_day", 20_210_230.0).unwrap(), "2021-02-30 00:00:00");
        assert_eq!(read("YYYYMMDD", "", 20_210_230.0), None);
    }
}
