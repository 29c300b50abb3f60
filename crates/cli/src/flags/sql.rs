//! The flags of `sql`.

use engine::{Error, Read, Result};

use super::selection::ReadFlags;

#[derive(clap::Args)]
pub struct SqlFlags {
    /// Gridded files (a file, a folder, a quoted glob or a prefix), or a folder or a .parquet file that a load has written
    #[arg(value_name = "FILES")]
    pub dataset: String,

    /// What to ask of the view `weather`. A loaded folder has all versions in `weather_history` [default: open DuckDB's shell]
    pub query: Option<String>,

    /// Print the definitions of the views of a loaded table, for a notebook
    #[arg(long, conflicts_with = "query")]
    pub views: bool,

    /// Options of DuckDB, such as -csv or -json
    #[arg(last = true)]
    pub options: Vec<String>,

    #[command(flatten)]
    read: ReadFlags,
}

impl SqlFlags {
    pub fn to_read(&self) -> Result<Read> {
        if self.views {
            return Err(Error::Usage(format!("--views is for a loaded table, and {} is none", self.dataset)));
        }
        self.read.to_read(vec![self.dataset.clone()])
    }

    /// Refuses the flags that only apply to gridded files.
    pub fn check_for_loaded_table(&self) -> Result<()> {
        if self.read.to_read(Vec::new())?.selection == Default::default() {
            return Ok(());
        }
        Err(Error::Usage(format!(
            "{} is a loaded table, to which the flags of a load do not apply; select in the query",
            self.dataset
        )))
    }
}
