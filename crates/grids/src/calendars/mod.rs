//! Dates and times in the calendars that climate models use.

mod calendar;
mod datetime;

pub use self::calendar::Calendar;
pub(crate) use self::calendar::{Date, REFORM_DAY};
pub use self::datetime::nearest_time_of_label;
pub(crate) use self::datetime::{CfDatetime, DAY_MICROS, SECOND_MICROS, parse_micros};
