//! One Parquet file, which appears whole or not at all.

use std::fs::File;

use store::{AtPath, DRAFT_ENDING, Draft, Place};

use crate::{Error, Result};

/// On a disk it is locked while in use, so an unlocked one is left from a crash and is removed.
pub(crate) fn new_draft(place: &Place) -> Result<Draft> {
    if place.uri().is_some() {
        return Ok(place.draft()?);
    }
    let (folder, prefix) = (place.parent(), format!(".{}.", place.path().file_name().unwrap_or_default().display()));
    let is_left = |name: &String| {
        let is_unlocked =
            || File::options().write(true).open(folder.join(name).path()).is_ok_and(|it| it.try_lock().is_ok());
        name.starts_with(&prefix) && name.ends_with(DRAFT_ENDING) && is_unlocked()
    };
    folder.remove(folder.names()?.into_iter().filter(is_left)).ok();
    let draft = place.draft()?;
    draft.file().lock().at(place.path())?;
    Ok(draft)
}

pub(crate) fn publish(draft: Draft, overwrite: bool) -> Result<()> {
    let place = draft.place().clone();
    if overwrite {
        draft.keep()?;
    } else if !draft.keep_if_absent()? {
        return Err(exists(&place));
    }
    Ok(place.parent().sync()?)
}

pub(super) fn exists(place: &Place) -> Error {
    Error::Selection(format!("the output {place} exists; add --overwrite to replace it"))
}
