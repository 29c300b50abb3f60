//! The flags of `map`.

use std::path::PathBuf;

use engine::{Error, FieldChoice, Result, Value, parse_time};

#[derive(clap::Args)]
pub struct MapFlags {
    /// Gridded files (a file, a folder or a quoted glob), or a local folder or .parquet file that a load has written
    #[arg(value_name = "FILES")]
    pub dataset: PathBuf,

    /// The page to write
    #[arg(short, long, value_name = "FILE", default_value = "map.html")]
    pub output: PathBuf,

    /// The variable to open at [default: the first variable]
    #[arg(short, long, help_heading = "Grids")]
    pub variable: Option<String>,

    /// Its time or valid_time [default: the first in the table]
    #[arg(long, help_heading = "Grids")]
    time: Option<String>,

    /// Its level [default: the first in the table]
    #[arg(long, allow_negative_numbers = true, help_heading = "Grids")]
    level: Option<f64>,

    /// Its value of another coordinate, such as step=6h or number=3; repeat it for more
    #[arg(long, value_name = "COLUMN=VALUE", help_heading = "Grids")]
    at: Vec<String>,

    /// The year to open at [default: that with the most values]
    #[arg(long, help_heading = "Stations", conflicts_with_all = ["variable", "time", "level", "at"])]
    pub year: Option<i32>,

    /// The month to open at, from 1 to 12 [default: that with the most values]
    #[arg(long, help_heading = "Stations", conflicts_with_all = ["variable", "time", "level", "at"])]
    pub month: Option<i32>,
}

impl MapFlags {
    /// Whether any flag is given that is only for stations.
    pub fn has_station_flags(&self) -> bool {
        self.year.is_some() || self.month.is_some()
    }

    /// Whether any flag is given that is only for grids.
    pub fn has_grid_flags(&self) -> bool {
        self.variable.is_some() || self.time.is_some() || self.level.is_some() || !self.at.is_empty()
    }

    pub fn to_field_choice(&self) -> Result<FieldChoice> {
        let mut choice = FieldChoice { level: self.level, ..FieldChoice::default() };
        if let Some(text) = &self.time {
            choice.time = Some(Value::Time(parse_time(text)?));
        }
        for text in &self.at {
            let Some((column, value)) = text.split_once('=') else {
                return Err(Error::Usage(format!("--at {text}: write it as COLUMN=VALUE")));
            };
            choice.coordinates.push((column.trim().to_owned(), Value::Text(value.trim().to_owned())));
        }
        Ok(choice)
    }
}
