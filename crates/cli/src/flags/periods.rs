//! The flags that combine values along time.

use clap::ArgAction;
use engine::{Period, Periods, Result, Statistic};

use super::{flag_error, split_pair};

#[derive(clap::Args)]
#[command(rename_all = "snake_case")]
pub struct PeriodFlags {
    /// Give one row for each hour, day, month or year: accumulations are summed, and most variables averaged
    #[arg(long, value_name = "PERIOD", help_heading = "Periods")]
    resample: Option<Period>,

    /// Make the periods local, such as Europe/Berlin or +03:00 [default: UTC]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true, requires = "resample", help_heading = "Periods")]
    timezone: Option<String>,

    /// Add the least or the greatest value of each period: min, max or both
    #[arg(long, value_name = "NAME", num_args = 1.., value_delimiter = ',', action = ArgAction::Set)]
    #[arg(requires = "resample", help_heading = "Periods")]
    statistics: Vec<Statistic>,

    /// Give a period a value even if some of its input is missing
    #[arg(long, requires = "resample", help_heading = "Periods")]
    allow_partial: bool,

    /// Turn accumulations into the amount since the previous step
    #[arg(long, help_heading = "Periods")]
    deaccumulate: bool,

    /// The window of an accumulation whose file does not state it, such as tp=step: step, next, day, run or none
    #[arg(long, value_name = "COLUMN=WINDOW", num_args = 1.., value_delimiter = ',', help_heading = "Periods")]
    accumulation: Vec<String>,
}

impl PeriodFlags {
    pub fn apply(&self, periods: &mut Periods) -> Result<()> {
        periods.resample = self.resample;
        periods.deaccumulate = self.deaccumulate && self.resample.is_none();
        periods.statistics = self.statistics.iter().copied().collect();
        periods.allow_partial = self.allow_partial;
        if let Some(zone) = &self.timezone {
            periods.set_timezone(zone).map_err(|cause| flag_error("timezone", cause))?;
        }
        for pair in &self.accumulation {
            let (column, window) = split_pair("accumulation", pair)?;
            periods
                .accumulations
                .insert(column.to_owned(), window.parse().map_err(|cause| flag_error("accumulation", cause))?);
        }
        Ok(())
    }
}
