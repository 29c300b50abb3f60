//! A load into one Parquet file, which appears whole or not at all.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use store::{AtPath, Listing, durable};
use tempfile::NamedTempFile;

use super::tally::tally;
use crate::plan::{self, History, Request, Survey};
use crate::run::Runner;
use crate::sources::Sources;
use crate::{Error, Observer, Result, Summary};

const DRAFT_ENDING: &str = ".weather-mv-draft";

pub(crate) fn load(
    path: &Path,
    overwrite: bool,
    listing: &Listing,
    request: &Request,
    observer: Observer,
) -> Result<Summary> {
    let sources = Sources::new(&request.selection);
    let Survey { mut plan, mut summary, .. } = plan::survey(listing, request, &History::default(), &sources, observer)?;
    if plan.sources.is_empty() {
        return Ok(summary);
    }
    plan.units = vec![plan::one_unit(&plan.sources)];
    let draft = new_draft(path)?;
    let receipt = Runner::new(&plan, &sources, observer).run(&plan.units[0], draft.as_file(), path)?;
    if tally(&plan, &[receipt], &mut summary, observer).units.is_empty() {
        return Ok(summary);
    }
    publish(draft, path, overwrite)?;
    Ok(summary)
}

pub(crate) fn publish(draft: NamedTempFile, path: &Path, overwrite: bool) -> Result<()> {
    draft.as_file().sync_all().at(path)?;
    match if overwrite { draft.persist(path) } else { draft.persist_noclobber(path) } {
        Err(failure) if failure.error.kind() == io::ErrorKind::AlreadyExists => return Err(exists(path)),
        published => published.map_err(|failure| failure.error).at(path)?,
    };
    Ok(durable::sync_folder(durable::parent(path))?)
}

pub(super) fn exists(path: &Path) -> Error {
    Error::Selection(format!("the output {} exists; add --overwrite to replace it", path.display()))
}

/// A hidden file beside `path`. It is locked while in use, so an unlocked one is left from a crash and is removed.
pub(crate) fn new_draft(path: &Path) -> Result<NamedTempFile> {
    let folder = durable::parent(path);
    durable::create_folder(folder)?;
    let prefix = format!(".{}.", path.file_name().unwrap_or_default().display());
    for entry in fs::read_dir(folder).at(folder)?.flatten() {
        let is_draft =
            entry.file_name().to_str().is_some_and(|name| name.starts_with(&prefix) && name.ends_with(DRAFT_ENDING));
        if is_draft && File::options().write(true).open(entry.path()).is_ok_and(|file| file.try_lock().is_ok()) {
            fs::remove_file(entry.path()).ok();
        }
    }
    let mut builder = tempfile::Builder::new();
    let draft = builder
        .prefix(&prefix)
        .suffix(DRAFT_ENDING)
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)
        .at(path)?;
    draft.as_file().lock().at(path)?;
    Ok(draft)
}
