//! Plans, receipts and load records as JSON files with a format version.

use std::path::Path;
use std::{fs, io};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use store::AtPath;

use crate::{Error, Result};

/// Raise it when older releases would misread what is stored, and keep reading every earlier version.
const FORMAT_VERSION: u32 = 1;

#[derive(Serialize)]
struct Versioned<T> {
    format_version: u32,
    #[serde(flatten)]
    content: T,
}

pub(crate) fn to_json(content: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(&Versioned { format_version: FORMAT_VERSION, content }).expect("all keys are text")
}

/// `None` if there is no such file.
pub(crate) fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    #[derive(Deserialize)]
    struct Version {
        format_version: u32,
    }
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        bytes => bytes.at(path)?,
    };
    let unreadable = |cause: String| Error::Record { path: path.to_owned(), cause };
    let Version { format_version } = serde_json::from_slice(&bytes).map_err(|error| unreadable(error.to_string()))?;
    if format_version != FORMAT_VERSION {
        return Err(unreadable(format!("it has format version {format_version}, which needs a newer weather-mv")));
    }
    serde_json::from_slice(&bytes).map_err(|error| unreadable(error.to_string()))
}
