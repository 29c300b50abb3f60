//! A date and a time of day in any CF calendar, and how one is written as text (CF section 4.4).

use super::calendar::{Calendar, Date, REFORM_DAY};

pub(crate) const SECOND_MICROS: i64 = 1_000_000;
pub(crate) const DAY_MICROS: i64 = 86_400 * SECOND_MICROS;
/// The day number of 31 December 9999.
const LAST_DAY: i64 = 2_932_896;

/// What cftime calls a `datetime`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct CfDatetime {
    calendar: Calendar,
    /// Its [`Calendar::day_number`].
    day: i64,
    micros_of_day: i64,
}

impl CfDatetime {
    /// The time so many microseconds after the start of day 0.
    pub fn from_micros(micros: i128, calendar: Calendar) -> Self {
        let day = micros.div_euclid(DAY_MICROS.into()) as i64;
        let micros_of_day = micros.rem_euclid(DAY_MICROS.into()) as i64;
        Self { calendar, day, micros_of_day }
    }

    /// Reads `2005-09-21_00:00:00` and the like.
    pub fn parse(text: &str, calendar: Calendar) -> Option<Self> {
        Some(Self::from_micros(parse_micros(text, calendar)?, calendar))
    }

    /// Microseconds since 1970, if the date is a real one that databases can hold.
    pub fn timestamp(self) -> Option<i64> {
        if let Some(timestamp) = self.gregorian_timestamp() {
            return Some(timestamp);
        }
        let date = self.date();
        if !(1..=9999).contains(&date.year) {
            return None;
        }
        Some(Calendar::Proleptic.day_number(date)? * DAY_MICROS + self.micros_of_day)
    }

    /// Microseconds since 1970 in its own calendar, if it is within 100,000 years of that.
    pub fn calendar_micros(self) -> Option<i64> {
        (self.day.abs() < 36_600_000).then(|| self.day * DAY_MICROS + self.micros_of_day)
    }

    /// What to compare with a range of dates. A day that only a model has counts as the last of its month,
    /// so that ranges which follow one another leave no day out.
    pub fn nearest_timestamp(self) -> i64 {
        if let Some(timestamp) = self.gregorian_timestamp() {
            return timestamp;
        }
        let Date { year, month, day } = self.date();
        let date = Calendar::Proleptic.clamp_to_month(Date::new(year.clamp(-9999, 99_999), month, day));
        Calendar::Proleptic.day_number(date).unwrap_or_default() * DAY_MICROS + self.micros_of_day
    }

    /// Whether a timestamp says all that it does, given that its calendar is a real one.
    pub fn fits_timestamp(self) -> bool {
        self.timestamp().is_some() && (self.calendar == Calendar::Proleptic || self.day >= REFORM_DAY)
    }

    /// The same day and time so many months later. A day that the month lacks becomes its last.
    pub fn months_later(self, months: i64) -> Option<Self> {
        let Date { year, month, day } = self.date();
        let months_since_year_0 = 12 * year + i64::from(month) - 1 + months;
        let later = Date::new(months_since_year_0.div_euclid(12), months_since_year_0.rem_euclid(12) as u8 + 1, day);
        let day = self.calendar.day_number(self.calendar.clamp_to_month(later))?;
        Some(Self { day, ..self })
    }

    /// The timestamp of a day that is numbered as timestamps count, which saves computing millions of dates.
    fn gregorian_timestamp(self) -> Option<i64> {
        let is_gregorian = self.calendar.is_real() && (REFORM_DAY..=LAST_DAY).contains(&self.day);
        is_gregorian.then(|| self.day * DAY_MICROS + self.micros_of_day)
    }

    fn date(self) -> Date {
        self.calendar.date(self.day)
    }
}

impl std::fmt::Display for CfDatetime {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Date { year, month, day } = self.date();
        let seconds = self.micros_of_day / SECOND_MICROS;
        write!(f, "{year:04}-{month:02}-{day:02} {:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)?;

        let fraction = self.micros_of_day % SECOND_MICROS;
        if fraction != 0 {
            write!(f, ".{fraction:06}")?;
        }
        Ok(())
    }
}

/// The real time that a `time_label` counts as in a range of dates, in microseconds since 1970.
pub fn nearest_time_of_label(label: &str) -> Option<i64> {
    let time = CfDatetime::parse(label, Calendar::Proleptic).or_else(|| CfDatetime::parse(label, Calendar::Days360));
    time.map(CfDatetime::nearest_timestamp)
}

/// Reads `1992-10-8 15:15:42.5 -6:00` and its shorter forms, as microseconds since day 0 in UTC.
pub(crate) fn parse_micros(text: &str, calendar: Calendar) -> Option<i128> {
    let mut text = text.trim().to_ascii_lowercase();
    // Unidata's decoders write `1995 03 18 09:45 UTC`.
    if matches!(text.as_bytes(), [b'1' | b'2', _, _, _, b' ', _, _, b' ', _, _, ..]) {
        text = text.replacen(' ', "-", 2);
    }
    let (date, time) = text.split_once([' ', 't', '_']).unwrap_or((text.trim_end_matches('z'), ""));

    let day = calendar.day_number(parse_date(date, calendar)?)?;
    Some(i128::from(day) * i128::from(DAY_MICROS) + i128::from(parse_time_with_zone(time)?))
}

/// Reads `1992-10-8`, `1992/10`, `1992` or `19921008`, perhaps after a minus sign.
fn parse_date(text: &str, calendar: Calendar) -> Option<Date> {
    let is_negative = text.starts_with('-');
    let parts: Vec<&str> = text.strip_prefix('-').unwrap_or(text).split(['-', '/']).collect();
    let [year, month, day] = match parts[..] {
        [digits] if digits.len() == 8 && digits.is_ascii() => [&digits[..4], &digits[4..6], &digits[6..]],
        [year] if year.len() <= 4 => [year, "1", "1"],
        [year, month] => [year, month, "1"],
        [year, month, day] if day.len() <= 2 => [year, month, day],
        _ => return None,
    };

    // Historical calendars go from the year −1 to the year 1.
    let lacks_year_0 = matches!(calendar, Calendar::Standard | Calendar::Julian);
    let mut year = i64::from(year.parse::<i32>().ok()?);
    if lacks_year_0 && year == 0 {
        return None;
    }
    if is_negative {
        year = if lacks_year_0 { 1 - year } else { -year };
    }
    Some(Date::new(year, month.parse().ok()?, day.parse().ok()?))
}

/// Reads `15:15:42.5 -6:00` and its shorter forms, as microseconds since midnight in UTC.
fn parse_time_with_zone(text: &str) -> Option<i64> {
    let text = text.replace('z', "").replace("utc", "").replace("gmt", "");
    let text = text.trim();
    let (time, zone) = text.split_at(text.find(['+', '-', ' ']).unwrap_or(text.len()));

    let zone = zone.trim();
    let sign = if zone.starts_with('-') { -1 } else { 1 };
    let offset = sign * parse_time_of_day(zone.trim_start_matches(['+', '-']))?;
    Some(parse_time_of_day(time)? - offset)
}

/// Reads `15:15:42.5`, `6`, `0630` or nothing as microseconds.
fn parse_time_of_day(text: &str) -> Option<i64> {
    let is_compact = matches!(text.len(), 4 | 6) && text.bytes().all(|byte| byte.is_ascii_digit());
    let parts: Vec<&str> = if is_compact {
        (0..text.len()).step_by(2).map(|start| &text[start..start + 2]).collect()
    } else {
        text.split_terminator(':').collect()
    };
    if parts.len() > 3 {
        return None;
    }

    let mut micros = 0;
    for (part, unit_seconds) in parts.into_iter().zip([3600, 60, 1]) {
        let count: f64 = part.parse().ok()?;
        if !(0.0..=61.0).contains(&count) {
            return None;
        }
        micros += (count * (unit_seconds * SECOND_MICROS) as f64).round() as i64;
    }
    (micros <= DAY_MICROS).then_some(micros)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_that_are_written_as_text() {
        let read = |text| CfDatetime::parse(text, Calendar::Standard).map(|time| time.to_string());
        for text in ["2005-09-21_06:30:00", "2005-9-21T06:30Z", "20050921 0630", "2005/09/21 08:30 +2"] {
            assert_eq!(read(text).as_deref(), Some("2005-09-21 06:30:00"), "{text}");
        }
        for text in ["", "2005-02-29", "0000-01-01", "2005-09-21 25:00", "2005-09-21 1:2:3:4", "yesterday"] {
            assert_eq!(read(text), None, "{text}");
        }
    }

    /// The microseconds are those of NumPy's `datetime64` for 2021-02-28T06 and 2021-03-01T06.
    #[test]
    fn a_day_that_only_a_model_has_is_compared_as_the_last_of_its_month() {
        let model_only = CfDatetime::parse("2021-02-30 06:00", Calendar::Days360).unwrap();
        assert_eq!(model_only.timestamp(), None);
        assert_eq!(model_only.nearest_timestamp(), 1_614_492_000_000_000);

        let real = CfDatetime::parse("2021-03-01 06:00", Calendar::Days360).unwrap();
        assert_eq!(real.timestamp(), Some(1_614_578_400_000_000));
    }

    #[test]
    fn a_timestamp_does_not_say_all_of_a_julian_date() {
        let fits = |text, calendar| CfDatetime::parse(text, calendar).unwrap().fits_timestamp();
        assert!(fits("1582-10-15", Calendar::Standard));
        assert!(!fits("1582-10-04", Calendar::Standard));
        assert!(fits("1582-10-04", Calendar::Proleptic));
        assert!(!fits("10000-01-01", Calendar::Proleptic));
    }
}
