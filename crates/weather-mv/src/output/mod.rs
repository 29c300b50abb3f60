//! Where rows go, and the third step of a load: committing them there.

pub(crate) mod file;
pub(crate) mod folder;
mod record;
pub(crate) mod staging;
mod tally;

use std::path::{Path, PathBuf};
use std::str::FromStr;

use crate::{Error, Result};

/// The destination of a load.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Output {
    /// A folder of Parquet parts, to which loads append.
    Folder(PathBuf),
    /// One Parquet file, written whole.
    File(PathBuf),
}

impl FromStr for Output {
    type Err = Error;

    /// Reads the value of `--output_table`.
    fn from_str(name: &str) -> Result<Self> {
        let path = name.strip_prefix("file://").unwrap_or(name);
        let cause = if path.is_empty() {
            "the output has no name".to_owned()
        } else if path.contains("://") {
            "the output must be a local folder or file".to_owned()
        } else if path.to_ascii_lowercase().ends_with(".parquet") {
            return Ok(Self::File(store::with_home(path)));
        } else if path.contains('.') && !path.contains('/') && !matches!(path, "." | "..") {
            format!(
                "{path} reads as a BigQuery table, which is not supported; for a folder of that name, write ./{path}"
            )
        } else {
            return Ok(Self::Folder(store::with_home(path)));
        };
        Err(Error::Usage(cause))
    }
}

impl Output {
    /// Refuses what would fail only after the work is done.
    pub(crate) fn check(&self, overwrite: bool) -> Result<()> {
        let (path, cause) = match self {
            Self::Folder(path) if overwrite => {
                (path, "is a folder, to which loads append; --overwrite is for a .parquet file")
            }
            Self::Folder(path) if path.exists() && !path.is_dir() => (path, "is a file, not a folder"),
            Self::File(path) if path.is_dir() => (path, "is a folder; end its name with / to load into it"),
            Self::File(path) if path.exists() && !overwrite => return Err(file::exists(path)),
            _ => return Ok(()),
        };
        Err(Error::Usage(format!("the output {} {cause}", path.display())))
    }
}

/// Whether `path` belongs to an output, and so is no input when that lies among the inputs.
pub(crate) fn is_ours(path: &Path) -> bool {
    path.ends_with(folder::STATE) || path.extension().is_some_and(|ending| ending == "parquet")
}
