//! One Parquet file, which appears whole or not at all.

use std::fs::File;

use store::{AtPath, Digest, Draft, Place};

use super::destination::Sink;
use super::parts;
use super::record::Record;
use crate::plan::History;
use crate::staging::STATE;
use crate::{Error, Observer, Result};

/// A file that is joined from the parts of shards, which are staged beside it. It has no history.
pub(crate) struct Joined {
    place: Place,
    overwrite: bool,
    state: Place,
}

impl Joined {
    pub fn at(place: Place, overwrite: bool) -> Self {
        let state = place.parent().join(STATE).join(format!("file-{:.16}", Digest::of_json(&place)));
        Self { place, overwrite, state }
    }
}

impl Sink for Joined {
    fn state(&self) -> &Place {
        &self.state
    }

    fn is_folder(&self) -> bool {
        false
    }

    fn catch_up(&mut self, _: &mut History, _: bool) -> Result<()> {
        Ok(())
    }

    fn commit(&mut self, record: Record, _: &mut History, _: Observer) -> Result<bool> {
        if !record.parts.is_empty() {
            let draft = new_draft(&self.place)?;
            parts::join(
                &parts::unchanged(record.parts.iter().map(|it| it.staged_in(&self.state))),
                None,
                draft.file(),
            )?;
            publish(draft, self.overwrite)?;
        }
        Ok(true)
    }
}

/// On a disk it is locked while in use, so an unlocked one is left from a crash and is removed.
pub(crate) fn new_draft(place: &Place) -> Result<Draft> {
    if place.uri().is_some() {
        return Ok(place.draft()?);
    }
    let folder = place.parent();
    let is_unlocked = |name: &String| {
        File::options().write(true).open(folder.join(name).path()).is_ok_and(|it| it.try_lock().is_ok())
    };
    folder.remove(place.drafts()?.into_iter().filter(is_unlocked)).ok();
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
