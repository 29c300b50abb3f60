//! What an output already holds, and what that means for a file that is offered again.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use jiff::Timestamp;
use store::{Blob, Digest, Object, Share};
use table::Schema;

use super::{Extract, Request};

/// The loads of an output so far.
#[derive(Default)]
pub(crate) struct History {
    /// The columns of the latest parts.
    pub schema: Schema,
    /// For each file, its versions from the oldest to the newest.
    pub versions: HashMap<String, Vec<Version>>,
    /// The import time of the run that this one finishes, if it was interrupted.
    pub resumed: Option<Timestamp>,
}

/// One load of one file.
pub(crate) struct Version {
    /// The file as it was last seen with this content.
    pub object: Object,
    pub content: Digest,
    pub extract: Extract,
    pub import_time: Timestamp,
    pub request: Arc<Request>,
}

/// How a file compares with its earlier versions.
pub(super) struct Comparison<'a> {
    /// All of them.
    pub versions: &'a [Version],
    /// Those that have the present content, and that the request does not ask to supersede.
    pub standing: Vec<&'a Version>,
    /// The content is the same but the stamp is not, as after `touch`.
    pub is_restamped: bool,
}

/// What to do with what a selection takes from a file.
#[derive(PartialEq)]
pub(super) enum Verdict {
    Load,
    Skip,
    /// Loading would repeat some rows and not others.
    Clash,
}

impl History {
    pub(super) fn compare(&self, object: &Object, request: &Request) -> io::Result<Comparison<'_>> {
        let versions = self.versions.get(&object.uri).map_or(&[][..], Vec::as_slice);
        let mut comparison = Comparison { versions, standing: Vec::new(), is_restamped: false };
        let Some(newest) = versions.last().filter(|newest| newest.object.size == object.size) else {
            return Ok(comparison);
        };
        if request.reload && self.resumed.is_none() {
            return Ok(comparison);
        }
        if newest.object != *object {
            if Digest::of_blob(&Blob::open(object)?, &Share::WHOLE)? != newest.content {
                return Ok(comparison);
            }
            comparison.is_restamped = true;
        }
        let wanted_time = request.import_time.or(self.resumed.filter(|_| request.reload));
        let unchanged = versions.iter().rev().take_while(|version| version.content == newest.content);
        comparison.standing = unchanged.filter(|it| wanted_time.is_none_or(|time| time == it.import_time)).collect();
        Ok(comparison)
    }
}

impl Comparison<'_> {
    /// Whether the file can be skipped without a look at its headers.
    pub fn was_loaded_by(&self, request: &Request) -> bool {
        self.standing.iter().any(|version| version.request.selection == request.selection)
    }

    pub fn verdict(&self, extract: &Extract) -> Verdict {
        if self.standing.iter().any(|version| version.extract == *extract) {
            Verdict::Skip
        } else if self.standing.iter().any(|version| version.overlaps(extract)) {
            Verdict::Clash
        } else {
            Verdict::Load
        }
    }
}

impl Version {
    pub(super) fn overlaps(&self, extract: &Extract) -> bool {
        self.extract.times.zip(extract.times).is_none_or(|(ours, theirs)| ours.0 <= theirs.1 && theirs.0 <= ours.1)
    }
}
