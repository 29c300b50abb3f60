//! Tells the files of an output from those of an input, because one folder may hold both.

use std::path::Path;

use store::{Listing, Location};

use crate::{Error, Result};

/// The folder beside an output's parts that holds its log and its staged parts. Readers pass over it.
pub(crate) const STATE: &str = "_weather-mv";
/// The folder beside the parts that holds the Delta log.
pub(crate) const DELTA_LOG: &str = "_delta_log";
/// The folder of a rainfall dataset that describes its last run.
pub(crate) const METADATA: &str = "_metadata";

/// The location of an output. One that cannot be written to, such as a web page, is wrong usage.
pub(crate) fn location(path: &Path) -> Result<Location> {
    Location::at(path).map_err(|error| Error::Usage(error.to_string()))
}

/// Lists the gridded files that `inputs` name.
pub(crate) fn list_grids(inputs: &[String]) -> Result<Listing> {
    let listed = store::list(inputs, &is_of_a_table);
    if let Err(store::Error::NoMatch(_)) = listed
        && let Some(table) = inputs.iter().find(|input| store::local_path(input).join(STATE).is_dir())
    {
        return Err(Error::Selection(format!(
            "{table} is a table that weather-mv has written, and holds no weather files; query it with `weather-mv sql`"
        )));
    }
    Ok(listed?)
}

/// Whether `path` belongs to a gridded table.
pub(crate) fn is_of_a_table(path: &Path) -> bool {
    path.ends_with(STATE) || path.ends_with(DELTA_LOG) || path.extension().is_some_and(|ending| ending == "parquet")
}

/// Whether the folder at `path` belongs to a rainfall dataset.
pub(crate) fn is_of_a_dataset(path: &Path) -> bool {
    path.ends_with(STATE) || path.ends_with(METADATA)
}
