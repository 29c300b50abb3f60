//! The flags of `delete`.

use clap::ArgGroup;
use engine::{Dates, Delete, Result, parse_time};

use super::common::CommonFlags;
use super::flag_error;

#[derive(clap::Args)]
#[command(rename_all = "snake_case", group = ArgGroup::new("conditions").required(true).multiple(true))]
#[command(override_usage = "weather-mv delete <DIR> <--before <TIME>|--after <TIME>|--source <GLOB>...> [OPTIONS]")]
pub struct DeleteFlags {
    /// A folder that a load has written, on a disk or in a bucket
    #[arg(value_name = "DIR")]
    folder: String,

    /// Delete the rows whose time is earlier than this, such as 2020-01-31 or 2020-01-31T06:00
    #[arg(long, value_name = "TIME", group = "conditions")]
    before: Option<String>,

    /// Delete the rows whose time is later than this; a bare date keeps its whole day
    #[arg(long, value_name = "TIME", group = "conditions")]
    after: Option<String>,

    /// Delete the rows of the files that match: by name, or by path or folder if the glob has a /
    #[arg(long, value_name = "GLOB", num_args = 1.., group = "conditions")]
    source: Vec<String>,

    /// Print the files and the number of rows, and delete nothing
    #[arg(short, long, help_heading = "Running")]
    dry_run: bool,

    #[command(flatten)]
    pub common: CommonFlags,
}

impl DeleteFlags {
    pub fn to_delete(&self) -> Result<Delete> {
        let mut delete = Delete::new(store::local_path(&self.folder));
        if let Some(text) = &self.before {
            let time = parse_time(text).map_err(|cause| flag_error("before", cause))?;
            delete.before = Some(time);
        }
        // The rows that stay are those that a load with this end date would take.
        let kept_dates = Dates::parse(None, self.after.as_deref()).map_err(|cause| flag_error("after", cause))?;
        delete.after = kept_dates.end;

        delete.sources = self.source.clone();
        delete.dry_run = self.dry_run;
        delete.threads = Some(self.common.threads());
        Ok(delete)
    }
}
